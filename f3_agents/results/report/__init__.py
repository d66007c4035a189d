"""`f3 report`: one page, and the same findings as Markdown, JSON, figures and CSV."""
