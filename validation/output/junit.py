"""JUnit XML: a failure for `disagree`, an error for `inconclusive`, so that CI passes neither."""

from collections import Counter
from collections.abc import Iterable
from xml.etree import ElementTree as xml

from validation.core.check import Check, Verdict
from validation.core.escaping import printable
from validation.core.files import Destination, write_text
from validation.core.record import Record
from validation.output.summary import describe, text

_TAGS = {Verdict.DISAGREE: "failure", Verdict.INCONCLUSIVE: "error"}


def suite(name: str, result: Record) -> xml.Element:
    element = xml.Element("testsuite", name=name)
    properties = xml.SubElement(element, "properties")
    for key, value in {"verdict": result.verdict, "seed": result.seed, **result.versions}.items():
        xml.SubElement(properties, "property", name=key, value=str(value))
    for check, seconds in zip(result.checks, _times(result), strict=True):
        case = _case(element, f"{name}.{check.kind}", check.name, seconds)
        if tag := _TAGS.get(check.verdict):
            fault = xml.SubElement(case, tag, type=check.verdict, message=describe(check, result))
            fault.text = _body(check, result)
    xml.SubElement(element, "system-out").text = text(result)
    return element


def _case(suite: xml.Element, group: str, name: str, seconds: float) -> xml.Element:
    return xml.SubElement(suite, "testcase", classname=group, name=name, time=f"{seconds:.6f}")


def _times(result: Record) -> list[float]:
    """Checks share their work, so each gets an equal part of its stage: without draws, or with."""
    sampled = [check.z is not None or check.kind == "diagnostic" for check in result.checks]
    counts = Counter(sampled)
    if len(counts) == 1:
        return [sum(result.seconds) / len(sampled)] * len(sampled)
    return [result.seconds[stage] / counts[stage] for stage in sampled]


def _body(check: Check, result: Record) -> str:
    """Return a failure's whole account, since GitLab shows nothing but this text."""
    failure = f"{check.verdict}: {check.name}: {describe(check, result)}"
    rest = result.reason.replace(f"{check.name}: {check.detail}.", "").strip()
    return f"{failure}\n\n{result.verdict.upper()}: {result.title}\n{rest}".strip()


def broken_suite(name: str, message: str, seconds: float = 0.0) -> xml.Element:
    """Return the suite of a check that could not be run."""
    element = xml.Element("testsuite", name=name)
    case = _case(element, name, "run", seconds)
    xml.SubElement(case, "error", type="not run", message=message).text = message
    return element


def write(suites: Iterable[xml.Element], path: Destination) -> None:
    root = xml.Element("testsuites", name="twinbayes")
    root.extend(suites)
    for element in (root, *root):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(total, str(len(element.findall(f".//{tag}"))))
        seconds = sum(float(case.get("time", 0)) for case in element.iter("testcase"))
        element.set("time", f"{seconds:.3f}")
    xml.indent(root)
    write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{as_text(root)}\n', path)


def as_text(element: xml.Element) -> str:
    return printable(xml.tostring(element, encoding="unicode"))
