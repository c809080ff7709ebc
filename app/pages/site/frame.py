"""What every page of the application has around it."""

from dataclasses import dataclass
from typing import Any

from steelyard.app.pages.render import allowed, asset, templates

STYLE = asset("style.css", "report/charts.css", "site/static/site.css")
SCRIPT = asset("site/static/refresh.js", "site/static/calls.js", "site/static/answers.js")
POLICY = (
    f"default-src 'none'; style-src {allowed(STYLE)}; script-src {allowed(SCRIPT)}; img-src data:; "
    "connect-src 'self'; base-uri 'self'; form-action 'none'"
)


@dataclass(frozen=True)
class SitePage:
    template: str
    values: dict[str, Any]

    def html(self, path: str) -> str:
        """Links start from the service's root, found from the page's `path`, so a proxy may add a prefix."""
        root = "../" * (path.count("/") - 1) or "./"
        template = templates.get_template(f"site/{self.template}.html")
        return template.render(self.values, style=STYLE, script=SCRIPT, root=root, here=path.split("/")[1])
