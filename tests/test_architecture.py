"""The rules that docs/architecture.md states."""

import ast
import graphlib
import importlib
import re
import runpy

import pytest
from helpers import ROOT, finish, start_python

import gr_fhadv

PACKAGE = ROOT / "gr_fhadv"
LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in PACKAGE.rglob("*.py")
}
DOCUMENTED_ALIAS = "gr_fhadv.waveform.windows"


def imports_of(module):
    """Those inside functions and under TYPE_CHECKING count too."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in names}
    return found


IMPORTS = {module: imports_of(module) for module in MODULES}


def layer_of(module):
    """-1 for the small modules at the top level, which all may use."""
    parts = module.split(".")
    return LAYERS.index(parts[1]) if parts[0] == "gr_fhadv" and parts[1:] and parts[1] in LAYERS else -1


def test_each_package_imports_only_from_those_listed_before_it():
    assert set(LAYERS) == {file.parent.name for file in PACKAGE.glob("*/__init__.py")}
    checked = set(MODULES) - {DOCUMENTED_ALIAS, "gr_fhadv.__main__"}
    assert [(user, used) for user in checked for used in IMPORTS[user] if layer_of(used) > layer_of(user)] == []


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) >= len(MODULES)


def test_only_blocks_and_runtime_import_gnu_radio():
    users = {module for module, used in IMPORTS.items() if {name.split(".")[0] for name in used} & {"gnuradio", "pmt"}}
    assert {module.split(".")[1] for module in users} == {"blocks", "runtime"}


def test_the_offline_library_imports_without_what_only_unix_has():
    offline = [module for module in MODULES if not re.search(r"\.(blocks|runtime|__main__)", module)]
    unix_only = re.compile(r"\b(fcntl|termios|resource|pwd|grp)\b\.|os\.(pread|pwrite|fork|getuid|setsid|statvfs)\b")
    assert [module for module in offline if unix_only.search(MODULES[module].read_text())] == []
    code = """
        import importlib, os, sys, torch
        sys.platform = "win32"
        del os.register_at_fork
        importlib.import_module("gr_fhadv.compute")
    """
    assert finish(start_python(code))[::2] == (0, "")


@pytest.mark.parametrize("stub", sorted(PACKAGE.rglob("__init__.pyi")), ids=lambda stub: stub.parent.name)
def test_every_public_name_is_listed_and_can_be_had(stub):
    package = importlib.import_module(".".join(stub.parent.relative_to(ROOT).parts))
    assert package.__all__
    for name in package.__all__:
        assert name in dir(package)
        assert getattr(package, name) is not None


def test_runtime_is_there_after_a_plain_import():
    assert callable(gr_fhadv.runtime.run)


def test_the_api_page_is_current():
    page = runpy.run_path(str(ROOT / "scripts/api_page.py"))["page"]()
    assert page == (ROOT / "docs/api.md").read_text(), "run `make api`"


def test_drawing_starts_without_a_warning():
    assert finish(start_python("import gr_fhadv.reports.report"))[::2] == (0, "")
