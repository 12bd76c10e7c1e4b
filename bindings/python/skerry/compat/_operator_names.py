"""Operators as the options of other tools name them."""

from skerry._core import Error, operators
from skerry._messages import nearest


def operator_named(name: str, option: str) -> str:
    """Skerry's name for it. ONNX Runtime and TIDL leave out the domain, such as com.microsoft."""
    known = {op for family in operators().values() for op in family}
    names = {op.rpartition(".")[2]: op for op in known} | {op: op for op in known}
    if name not in names:
        raise Error(
            f"{option} names {name!r}, which is no operator; "
            f"the nearest is {nearest(name, names)!r}"
        )
    return names[name]
