"""The `steelyard` command, which a light install may lack the packages for."""

import sys

from steelyard.core.errors import NotInstalled, needing


def main() -> None:
    try:
        with needing("This command"):
            from steelyard.app import cli

            cli.main()
    except NotInstalled as error:
        sys.exit(f"steelyard: {error}")


if __name__ == "__main__":
    main()
