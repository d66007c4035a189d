"""Help that names each value after its flag, as in `--seed SEED`, and shows no Python types."""

from typing import Any

from typer.core import TyperCommand, TyperGroup


class PlainCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        params: list[Any] = super().get_params(ctx)
        for param in params:
            if param.param_type_name == "argument":
                param.metavar = param.metavar or param.name.upper() + "..." * (param.nargs < 0)
                param.display_type_rich = lambda ctx: None  # newer versions of Typer show the type here
            elif param.metavar is None:
                param.metavar = "" if param.is_flag else param.opts[0].lstrip("-").replace("-", "_").upper()
        return params

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (p for p in self.get_params(ctx) if p.param_type_name == "argument" and not p.hidden)
        return ["[OPTIONS]", *(p.metavar if p.required else f"[{p.metavar}]" for p in arguments)]


class PlainGroup(TyperGroup, PlainCommand):
    """Typer's group comes first, so that the usage line still ends with COMMAND."""
