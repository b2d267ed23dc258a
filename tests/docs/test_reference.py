import importlib
import pkgutil
import re

import tether
import tether_plugins
import tether_tui
from scripts import reference
from tether.kernel import Service
from tether.kernel.events import Event
from tether.session import RecordType


def test_the_page_is_up_to_date():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run `make docs`"


def test_every_declaration_says_what_it_is():
    assert [each.name for each in reference.declarations() if not each.doc] == []


def test_the_page_has_every_declaration_and_each_import_on_it_works():
    listed = {
        (name, type(getattr(importlib.import_module(module), variable)))
        for name, module, variable in re.findall(
            r"^#+ `(.+)`\n\n.*\n\n- `from (\S+) import (\w+)`", reference.PAGE.read_text("utf-8"), re.M
        )
    }
    declared = {
        (value.name, type(value))
        for package in (tether, tether_plugins, tether_tui)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        if not module.name.endswith("__main__")
        for variable, value in vars(importlib.import_module(module.name)).items()
        if isinstance(value, Event | RecordType | Service) and not variable.startswith("_")
    }
    assert listed == declared
