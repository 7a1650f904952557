"""First on PYTHONPATH. Loads the real certifi, and points it at the bundle that has the jail's authority too."""
import importlib.machinery
import importlib.util
import os
import sys


def _load_real_module() -> None:
    elsewhere = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("certifi", elsewhere)
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError("No module named 'certifi'", name="certifi")
    module = sys.modules["certifi"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for holder in (module, sys.modules.get("certifi.core", module)):
        setattr(holder, "where", lambda: "/etc/ssl/certs/ca-certificates.crt")


_load_real_module()
