"""Parsing XML from anywhere, safely."""

from xml.etree import ElementTree


class _NoEntities(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ValueError(f"it declares a document type, '{name}', as web pages and entity bombs do")


def parse_xml(data: bytes) -> ElementTree.Element:
    """The root element, or a ValueError that gives the cause."""
    try:
        return ElementTree.fromstring(data.lstrip(), ElementTree.XMLParser(target=_NoEntities()))
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not XML, or it is cut short ({error})") from None
