"""Errors in a running notebook, which speak its language.

A failed settings cell also stops the cells that rest on it. Python keeps the variables of the run
before, so those cells would otherwise answer for the previous history.
"""

import ast
import re
from pathlib import PurePath
from types import ModuleType
from typing import Any

from IPython import get_ipython
from IPython.core.error import InputRejected

from acb.skills import InputError
from acb.words import problem

LOADS_A_HISTORY = re.compile(r"^[^#\n]*\bNotebook\s*[(（]", re.M)


class Refused(InputRejected):  # type: ignore[misc]
    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class Watcher(ast.NodeTransformer):
    """It watches from outside the settings cell, which runs no line if it has a syntax error."""

    def __init__(self, shell: Any) -> None:
        self.variables = shell.user_ns
        self.older = set(shell.user_ns) - {"nb", "account"}  # made before any history was loaded
        self.lang = "en"
        self.in_settings_cell = False
        self.settings_cell: str | None = None  # its id, by which it is known however it is mistyped
        self.failure: BaseException | None = None

    def _is_settings_cell(self, cell: Any) -> bool:
        is_known = cell.cell_id is not None and cell.cell_id == self.settings_cell
        return is_known or bool(LOADS_A_HISTORY.search(cell.raw_cell))

    def before_cell(self, cell: Any) -> None:
        self.in_settings_cell = self._is_settings_cell(cell)

    def after_cell(self, result: Any) -> None:
        if result is None:  # stopped before IPython could say why
            self.failure = KeyboardInterrupt() if self.in_settings_cell else self.failure
        elif self._is_settings_cell(result.info):
            self.settings_cell = result.info.cell_id
            if not result.success:
                self.failure = result.error_before_exec or result.error_in_exec
            elif LOADS_A_HISTORY.search(result.info.raw_cell):
                self.failure = None

    def visit_Name(self, node: ast.Name) -> ast.Name:
        """IPython shows each cell to this before it runs any of it."""
        if not self.failure or self.in_settings_cell:
            return node
        if isinstance(node.ctx, ast.Load) and self._is_stale(node.id):
            refusal = problem(
                "This cell did not run, because the settings cell at the top failed. Fix it, and "
                "run it again.\n{detail}",
                detail=self._why(),
            )
            raise Refused(refusal.messages[self.lang])
        return node

    def _is_stale(self, name: str) -> bool:
        """Modules and paths stay in use, so that the reader can look for the mistake."""
        if name not in self.variables:
            return name in ("nb", "account")
        value = self.variables[name]
        return not (
            name in self.older or isinstance(value, ModuleType | PurePath) or type(value) is str
        )

    def _why(self) -> str:
        if isinstance(self.failure, InputError):
            return self.failure.messages[self.lang]
        return f"{type(self.failure).__name__}: {self.failure}".removesuffix(": ")

    def show_error(self, shell: Any, kind: type, error: InputError, traceback: Any) -> None:
        error.lang = self.lang
        shell.showtraceback((kind, error, traceback))


def _keep_the_queue(kernel: Any, watcher: Watcher) -> None:
    """Keep running the cells after a failed settings cell, so that each repeats its error.

    Run All scrolls to the last cell, which would else stay blank. ipykernel has no public way to
    ask for this.
    """
    abort = kernel._abort_queues

    def abort_unless_ours(*args: Any, **kwargs: Any) -> Any:
        return None if watcher.failure else abort(*args, **kwargs)

    kernel._abort_queues = abort_unless_ours


def watch_cells(lang: str | None) -> None:
    """Called from the settings cell. Outside IPython, an error ends the program anyway."""
    shell = get_ipython()
    if not shell:
        return
    watcher = next((one for one in shell.ast_transformers if isinstance(one, Watcher)), None)
    if watcher is None:
        watcher = Watcher(shell)
        shell.ast_transformers.append(watcher)
        shell.events.register("pre_run_cell", watcher.before_cell)
        shell.events.register("post_run_cell", watcher.after_cell)
        shell.set_custom_exc((InputError,), lambda *failure, **_: watcher.show_error(*failure))
        if hasattr(getattr(shell, "kernel", None), "_abort_queues"):
            _keep_the_queue(shell.kernel, watcher)
    watcher.lang = lang or watcher.lang
