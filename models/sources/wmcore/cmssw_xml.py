"""The XML report of one cmsRun, recast as a job of one step."""

import re
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.sax import ContentHandler, SAXParseException
from xml.sax.xmlreader import AttributesImpl

from defusedxml.expatreader import create_parser

from models.errors import InputError
from models.reading.batch import content_key
from models.reading.documents import BrokenReport, check_report_count
from models.records import JsonObject
from models.sources.wmcore.printed import ROOT

# XML forbids these, and cmsRun copies them from error messages.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_OPENING = re.compile(rf"<{ROOT}[\s>/]")
_CLOSING = f"</{ROOT}>"


class XmlReport(dict[str, Any]):
    """In the shape of `__to_json__`. Its own type, since only here is cmsRun's wall time that of the job."""


class _Builder(ContentHandler):
    """SAX leaves namespaces alone, whereas ElementTree's parser would copy a long one into every tag."""

    def __init__(self) -> None:
        super().__init__()
        self.tree = TreeBuilder()

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        self.tree.start(name, dict(attrs.items()))

    def endElement(self, name: str) -> None:
        self.tree.end(name)

    def characters(self, content: str) -> None:
        self.tree.data(content)


def reports(text: str) -> list[Any]:
    text = _CONTROL_CHARACTERS.sub("", text)
    documents: list[Any] = []
    position, line = 0, 1
    while opening := _OPENING.search(text, position):
        start = opening.start()
        if "<!DOCTYPE" in text[position:start]:
            raise InputError("the XML has a DOCTYPE, which a CMSSW report never has: it is not read")
        end = text.find(_CLOSING, start)
        end = len(text) if end < 0 else end + len(_CLOSING)
        line += text.count("\n", position, start)
        documents.append(_report(text[start:end], line))
        check_report_count(len(documents))
        position, line = end, line + text.count("\n", start, end)
    if not documents:
        raise InputError(f"the XML is not a CMSSW job report: it has no <{ROOT}> element")
    return documents


def _report(text: str, first_line: int) -> XmlReport | BrokenReport:
    builder = _Builder()
    parser = create_parser(forbid_dtd=True)
    parser.setContentHandler(builder)
    try:
        parser.feed(text)
        parser.close()
    except SAXParseException as error:
        if not text.endswith(_CLOSING):
            return BrokenReport(f"the XML report is cut short: {_CLOSING} is missing")
        line = first_line + (error.getLineNumber() or 1) - 1
        return BrokenReport(f"the XML is not well-formed on line {line}: {error.getMessage()}")
    root = builder.tree.close()
    errors = [
        {"exitCode": error.get("ExitStatus"), "type": error.get("Type"), "details": "".join(error.itertext())}
        for error in root.findall("FrameworkError")
    ]
    step: JsonObject = {
        "status": 1 if errors else 0,
        "errors": errors,
        "input": [{} for _ in root.findall("InputFile")],
        "output": [{} for child in root if child.tag in ("File", "AnalysisFile")],
        "performance": {"cmssw": _metrics(root)},
    }
    # The file names and GUIDs that the step leaves out are what tells two runs apart.
    content = [(one.tag, one.attrib, (one.text or "").split(), len(one)) for one in root.iter()]
    return XmlReport(steps={"cmsRun": step}, content=content_key(content))


def _metrics(root: Element) -> JsonObject:
    groups: JsonObject = {}
    for summary in root.iter("PerformanceSummary"):
        group = groups.setdefault(summary.get("Metric", ""), {})
        group.update((metric.get("Name", ""), metric.get("Value")) for metric in summary.findall("Metric"))
    return groups
