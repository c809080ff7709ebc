"""What every page of the application has around it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from steelyard.app.pages.render import allowed, asset, templates
from steelyard.app.pages.site.draft import field_name

STYLE = asset("style.css", "report/charts.css", "site/static/site.css")
SCRIPT = asset(*(f"site/static/{name}.js" for name in ("refresh", "calls", "files", "answers")))
POLICY = (
    f"default-src 'none'; style-src {allowed(STYLE)}; script-src {allowed(SCRIPT)}; img-src data:; "
    "connect-src 'self'; base-uri 'self'; form-action 'none'"
)


def joined(offered: Iterable[str], given: Iterable[str]) -> list[str]:
    """What a form offers, and whatever else it was given, so that nothing is dropped unseen."""
    return list(dict.fromkeys([*offered, *given]))


templates.globals |= {"field_name": field_name, "joined": joined}


@dataclass(frozen=True)
class SitePage:
    template: str
    values: dict[str, Any]

    def html(self, path: str) -> str:
        """Links start from the service's root, found from the page's `path`, so a proxy may add a prefix."""
        root = "../" * (path.count("/") - 1) or "./"
        template = templates.get_template(f"site/templates/{self.template}.html")
        return template.render(self.values, style=STYLE, script=SCRIPT, root=root, here=path.split("/")[1])
