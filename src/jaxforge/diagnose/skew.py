"""What a missing name says about versions: which two packages disagree.

The wording is in failures/names.toml. This chooses the row, and gives its values.
"""

from __future__ import annotations

import builtins
import re
import sys
from collections.abc import Sequence
from dataclasses import replace

from jaxforge.diagnose import dating, ecosystem, history
from jaxforge.diagnose.ecosystem import ALIASES, CORE, PLUGINS, UNDER_JAX, in_stack, project
from jaxforge.diagnose.history import ARGUMENTS, MODULES, OPTIONS, Span
from jaxforge.diagnose.tracebacks import Kind, Lack
from jaxforge.diagnose.verdict import Verdict

GONE_FROM_PYTHON = {
    *("distutils", "imp", "inspect.getargspec", "collections.Callable", "collections.Iterable"),
    *("collections.Mapping", "collections.MutableMapping", "collections.Sequence"),
}
# JAX's frames between a call and the function that refuses its arguments.
WRAPPERS = re.compile(r"jax/_src/(traceback_util|linear_util|api_util|pjit|util)\.py")

# Classes, which the table does not look into.
ARRAYS = re.compile(r"Array(Impl)?|\w*DeviceArray|\w*Tracer|ShapeDtypeStruct")
RETIRED_MEMBERS = {
    *("broadcast", "broadcast_in_dim", "device_buffer", "device_buffers", "split", "tile", "to_py"),
}
# What arrays have had only since jax.Array took the place of DeviceArray.
LATER_MEMBERS = {"addressable_data", "addressable_shards", "devices", "sharding"}
INTERNALS = re.compile(r"(Eval|Main|Jaxpr|DynamicJaxpr|JVP|Batch)Trace|WrappedFun")
HOMES_OF_CLASSES = ("jax.core", "jax.sharding", "jax.stages", "jax.interpreters.mlir")
OLD_PYTHONS = ("3.6", "3.7", "3.8", "3.9")
# What an old Python names when it cannot subscript or join the types of an annotation.
ANNOTATIONS = {"type", "ABCMeta", "_GenericAlias", "types.GenericAlias"}


def judge(lack: Lack) -> Verdict | None:
    """Return the failure that a missing name shows, or None if it shows none."""
    frame = lack.traceback.caller
    caller = (frame and frame.package) or ""
    name = f"{lack.owner}.{lack.name}".lstrip(".")
    # A program that only logs the lack of a whole package, or of jaxlib's insides, goes on.
    package, is_part, _ = name.partition(".")
    if not lack.raised and not (is_part and in_stack(package) and package != "jaxlib"):
        return None
    if lack.removed_in:
        return Verdict("jax-name-removed", {"name": name, "version": lack.removed_in})
    match lack.kind:
        case Kind.LANGUAGE:
            return _language(lack, caller)
        case Kind.NEW_PYTHON:
            library = lack.traceback.beyond_jax
            return Verdict("python-too-new") if library and in_stack(library.package) else None
        case Kind.SIGNATURE:
            return _signature(lack, caller) or _misfit(lack, caller)
        case Kind.ARGUMENT:
            return _argument(lack, caller) or _misfit(lack, caller)
        case Kind.OPTION if lack.name.startswith("flax_"):
            values = {"name": f"the option {lack.name}", "package": "flax"}
            return Verdict("library-lacks-option", values)
        case Kind.OPTION:
            spans = history.load().spans(OPTIONS, lack.name)
            return dating.judge(lack, f"the option {lack.name}", spans)
        case Kind.PICKLED:
            return Verdict("pickle-of-other-jax", {"name": name}) if in_stack(package) else None
        case Kind.FOLDER:
            values = {"name": name, "module": package, "package": project(name.replace(".", "/"))}
            return Verdict("package-is-a-folder", values, remote=not in_stack(package))
        case Kind.MEMBER:
            return _member(lack, caller) or _misfit(lack, caller)
    return _in_a_module(lack, name, caller)


def _language(lack: Lack, caller: str) -> Verdict | None:
    """Return that Python is too old for the code's syntax or annotations, if it may be."""
    python = lack.traceback.python
    verdict = Verdict("python-too-old", {"python": f"Python {python}" if python else "Python"})
    if python in OLD_PYTHONS and in_stack(caller):
        return verdict
    is_old = python in (None, *OLD_PYTHONS) and lack.name in ANNOTATIONS
    return replace(verdict, remote=True) if is_old else None


def _misfit(lack: Lack, caller: str) -> Verdict | None:
    """Return both readings of a call or a member that is refused: two versions, or a mistake."""
    owner = lack.owner.rpartition(".")[2]
    if lack.kind is Kind.ARGUMENT:
        # A keyword that no release of a NumPy function ever took is the program's mistake.
        table, keyword = history.load(), f"{lack.owner}:{lack.name}"
        never = table.spans("jax.numpy", lack.owner) and not table.spans(ARGUMENTS, keyword)
        if never and lack.traceback.frames and not caller:
            return None
        name = f"{lack.owner}({lack.name}=...)"
    elif lack.kind is Kind.SIGNATURE:
        # A program's own functions are called wrongly far more often than they change.
        if lack.traceback.frames:
            return None
        name = f"the form of {lack.owner}()"
    else:
        frames = lack.traceback.frames
        # A library's wrapper passes on to its array whatever name it does not have itself.
        is_wrapped = frames and frames[-1].is_messenger and frames[-1].package != "jax"
        if is_wrapped and caller and caller != frames[-1].package and ARRAYS.fullmatch(owner):
            values = {"name": lack.name, "package": project(frames[-1].file)}
            return Verdict("library-skew", values, remote=True)
        is_array = ARRAYS.fullmatch(owner) and not (is_wrapped or ecosystem.is_library(caller))
        is_a_value = owner == "NoneType" or hasattr(builtins, owner) or is_array
        if is_a_value or (frames and (not caller or owner == "ShapedArray")):
            return None
        name = f"{lack.owner}.{lack.name}"
    return Verdict("interface-misfit", {"name": name}, remote=True)


def _in_a_module(lack: Lack, name: str, caller: str) -> Verdict | None:
    """Return the failure for a module that is missing, or that lacks a name."""
    package = name.partition(".")[0]
    if lack.kind is Kind.IMPORT and not lack.owner:
        return None
    if name == "jaxlib":
        return Verdict("jaxlib-missing")
    values = {"name": name, "package": project(name.replace(".", "/"))}
    if package in CORE and name != package:
        if PLUGINS.fullmatch(caller):
            return Verdict("plugin-on-old-jaxlib", values)
        if package == "jax":
            return _in_jax(lack, name, caller)
        return Verdict("jax-jaxlib-skew" if caller in CORE else "jax-name-private", values)
    # Installed code that JAX or a library has called, or that uses one, is part of the stack.
    in_use = bool(caller) and lack.traceback.in_stack
    concerns_jax = in_use or in_stack(package) or package in ("ml_dtypes", "opt_einsum")
    verdict = _beside_jax(lack, caller, values)
    if verdict.row == "flax-models-absent" or (package in UNDER_JAX and name != package):
        return verdict
    return replace(verdict, remote=not concerns_jax)


def _beside_jax(lack: Lack, caller: str, values: dict[str, str]) -> Verdict:
    """Return the failure for a name that Python or some other package than JAX lacks."""
    name = values["name"]
    package = name.partition(".")[0]
    if name in GONE_FROM_PYTHON:
        return Verdict("python-too-new")
    if name == package:
        return Verdict("package-missing", values)
    if package in sys.stdlib_module_names:
        return Verdict("python-lacks-name", values | {"module": package})
    if caller in CORE:
        return Verdict("dependency-skew", values)
    if package in ("transformers", "diffusers") and lack.name.startswith("Flax"):
        return Verdict("flax-models-absent")
    for own in lack.traceback.frames:
        if own.package != package and own.module.rpartition(".")[2] == package:
            return Verdict("library-shadowed", {"name": name, "file": own.file, "module": package})
    if caller == package and lack.kind is not Kind.ATTRIBUTE:
        return Verdict("library-incomplete", values)
    return Verdict("library-skew", values)


def _in_jax(lack: Lack, name: str, caller: str) -> Verdict | None:
    if caller == "jax":
        return Verdict("jax-files-mixed", {"name": name})
    table = history.load()
    as_module = table.spans(MODULES, name)
    as_attribute = () if lack.kind is Kind.MODULE else table.spans(lack.owner, lack.name)
    spans = _union(as_module, as_attribute)
    if lack.kind is Kind.ATTRIBUTE and as_attribute and as_attribute[-1].went:
        # The module may have stayed longer, but no longer came with its parent.
        spans = [*spans[:-1], Span(spans[-1].came, as_attribute[-1].went)]
    gone = bool(spans and spans[-1].went)
    if lack.kind is Kind.RETIRED:
        if not gone:
            return Verdict("jax-name-retired", {"name": name})
        return Verdict("jax-name-removed", {"name": name, "version": str(spans[-1].went)})
    # A module may have been there for some releases before it came with its parent.
    if lack.kind is Kind.ATTRIBUTE and as_module and not gone:
        came = as_module[0].came or table.releases[0]
        if not as_attribute or came < (as_attribute[0].came or came):
            row = "jax-name-private" if "._" in name else "jax-module-not-imported"
            return Verdict(row, {"name": name, "came": str(came)})
    # jax.config is an object, and was also a module that could take its place.
    unread = lack.owner == "jax.config" or (lack.owner and lack.owner not in table.sections)
    if "pickle.load" in lack.traceback.last_lines:
        return Verdict("pickle-of-other-jax", {"name": name})
    if not spans and ("._" in name or unread):
        return Verdict("jax-name-private", {"name": name})
    return dating.judge(lack, name, spans)


def _union(first: Sequence[Span], second: Sequence[Span]) -> Sequence[Span]:
    """Return the one stretch that covers a name that has been both a module and an attribute."""
    if not (first and second):
        return first or second
    came = [span.came for span in (first[0], second[0]) if span.came]
    went = [span.went for span in (first[-1], second[-1]) if span.went]
    return [Span(min(came) if len(came) == 2 else None, max(went) if len(went) == 2 else None)]


def _argument(lack: Lack, caller: str) -> Verdict | None:
    """The message names no module, so the traceback must show that the function is JAX's."""
    function, traceback = lack.owner.rpartition(".")[2], lack.traceback
    name = f"{function}({lack.name}=...)"
    wrapped = traceback.caller and WRAPPERS.fullmatch(traceback.caller.file)
    if caller == "jax" and not wrapped:
        return _call_by_jax(lack, function, name)
    spans = history.load().spans(ARGUMENTS, f"{function}:{lack.name}")
    # numpy, torch and others have a clip or a sort too, so the call must not be to one of theirs.
    prefixes = re.findall(rf"([\w.]*){re.escape(function)}\(", traceback.last_lines)
    is_jaxs = any(re.search(r"(jax|jnp|lax|core)\.", prefix) for prefix in prefixes)
    anothers = r"(np|numpy|torch|tf)\.$" if in_stack(caller) else r"\.$"
    is_anothers = any(re.search(anothers, prefix) for prefix in prefixes)
    if spans and (wrapped or is_jaxs or not is_anothers):
        return dating.judge(lack, name, spans).blaming(traceback.beyond_jax)
    return _call_by_a_package(lack, function, name, caller)


def _signature(lack: Lack, caller: str) -> Verdict | None:
    """A wrong call is mostly a program's own mistake, but not one that a release has in it."""
    function, table = lack.owner.rpartition(".")[2], history.load()
    name = f"the form of {function}()"
    if lack.name == "positional-only":
        is_jaxs = table.spans("jax.numpy", function) or table.spans("jax", function)
        if is_jaxs and not re.search(rf"\b(np|torch)\.{function}", lack.traceback.last_lines):
            return Verdict("jax-name-retired", {"name": f"keyword arguments to {function}()"})
    if caller == "jax":
        return _call_by_jax(lack, function, name)
    return _call_by_a_package(lack, function, name, caller)


def _call_by_jax(lack: Lack, function: str, name: str) -> Verdict | None:
    """Return the skew between jax and the package under it whose function refuses the call."""
    source, call = lack.traceback.last_lines, rf"\.[\w.]*{re.escape(function)}\("
    if under := re.search(rf"(np|numpy|scipy|opt_einsum|ml_dtypes){call}", source):
        package = under[1].replace("np", "numpy")
        return Verdict("dependency-skew", {"name": name, "package": package})
    if re.search(rf"(xla_client|xla_extension|xc|_xla|_jax|hlo|lapack|gpu_\w+){call}", source):
        return Verdict("jax-jaxlib-skew", {"name": name})
    return None


def _call_by_a_package(lack: Lack, function: str, name: str, caller: str) -> Verdict | None:
    """Return the skew between an installed package and a function that its source calls by name.

    A function that the program handed in is called by another name, or with forwarded arguments.
    """
    source, table = lack.traceback.last_lines, history.load()
    if not (caller and function):
        return None
    call = re.search(rf"([\w.]*){re.escape(function)}\((?!\*)", source)
    prefix = call[1] if call else ""
    is_jaxs = re.search(r"(jax|jnp|(?<!f)lax)\.", prefix) and not prefix.endswith(f"{caller}.")
    if table.spans("jax.core", function) or is_jaxs:
        return Verdict("jax-name-private", {"name": name})
    for alias in sorted({*ecosystem.LIBRARIES, *ALIASES}):
        package = ALIASES.get(alias, alias)
        if f"{alias}." in prefix and caller != package:
            return Verdict("library-skew", {"name": name, "package": project(package)})
    is_written_out = call or (lack.kind is Kind.ARGUMENT and f"{lack.name}=" in source)
    if is_written_out and lack.traceback.in_stack and not prefix.endswith("self."):
        return Verdict("call-refused", {"name": name})
    return None


def _member(lack: Lack, caller: str) -> Verdict | None:
    """A missing member is mostly a mistake in a program. These are the exceptions."""
    name, table = f"{lack.owner}.{lack.name}", history.load()
    library = lack.traceback.beyond_jax
    is_internal = lack.name.startswith(("_", "define_", "jax_")) or caller == "jax"
    if lack.owner.endswith("DeviceArray") and lack.name in LATER_MEMBERS:
        values = {"name": f"an array's {lack.name}", "came": "0.4.1", "bound": ">=0.4.1"}
        return Verdict("jax-too-old", values | {"last": str(table.releases[-1])})
    if library and library.is_own and not (is_internal or lack.name in RETIRED_MEMBERS):
        return None
    if lack.owner.startswith("jaxlib.") and "Array" not in lack.owner:
        return Verdict("jax-jaxlib-skew" if caller == "jax" else "jax-name-private", {"name": name})
    kind = lack.owner.rpartition(".")[2]
    if ARRAYS.fullmatch(kind):
        is_retired = lack.name in RETIRED_MEMBERS
        return (
            Verdict("jax-name-retired", {"name": f"an array's {lack.name}"}) if is_retired else None
        )
    if lack.owner == "Config" and lack.name.startswith(("define_", "jax_")):
        if spans := table.spans(OPTIONS, lack.name):
            return dating.judge(lack, f"the option {lack.name}", spans)
        return Verdict("jax-name-private", {"name": f"jax.config.{lack.name}"})
    is_jaxs = kind[0].isupper() and any(table.spans(home, kind) for home in HOMES_OF_CLASSES)
    if kind == "ShapedArray":
        # A tracer passes on to its ShapedArray whatever name a program gets wrong.
        is_skew = lack.name.startswith("_") or lack.name in ("named_shape", "vma", "sharding")
    elif "Jaxpr" in kind or INTERNALS.fullmatch(kind):
        is_skew = True
    else:
        is_skew = is_jaxs and lack.traceback.in_stack and bool(library and library.package)
    return Verdict("jax-name-private", {"name": name}).blaming(library) if is_skew else None
