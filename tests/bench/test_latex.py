import re
import shutil
import subprocess

import pytest

from f3_agents.results.report.document import Table
from f3_agents.results.report.latex import as_latex

ODD = [
    "λ≤0.9",
    "[x]",
    "\\input{a}",
    '~^<*--"`$#%&_',
    "Ωmega ą é ß 学 😀",
    "W" * 80,
    "Mine (learning_rate=0.001, n=2)",
]


def test_a_users_text_stays_text():
    latex = as_latex(Table("$#", ["[x]", "\\a{b}", "λ≤é", "学"], []), ["50% --"], "odd")
    assert r"{[}x{]} & \textbackslash{}a\{b\} & $\lambda${}$\leq$\'{e} & {[}U+5B66{]} \\" in latex
    assert r"\caption{\$\#}" in latex and r"50\% {-}-" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_long_and_wide_tables_compile_and_fit_an_article(tmp_path):
    long = Table(
        "Long",
        ["Game", "Test", *ODD[4:6], "95% interval"],
        [[name, name, "100.0% *", "0.0%", "-100.0 to +100.0"] for name in ODD * 5],
        keys=2,
    )
    wide = Table("Wide", ["Method", *ODD * 2], [[name, *["-10.0\n-20.0 to +0.0"] * 14] for name in ODD])
    body = as_latex(long, [" ".join(ODD)] * 12, "long") + r"\clearpage" + as_latex(wide, ODD, "wide")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert (done.returncode, re.findall("Overfull.*|Float too large.*", done.stdout)) == (0, [])
