"""The setting that names an OpenAI-compatible endpoint."""

from typing import Any

from pydantic import field_validator

from apps.workbench import setting


def endpoint_setting(help: str = "An OpenAI-compatible address, such as http://127.0.0.1:8080/v1.") -> Any:
    help += " Its key is LIVEPAPER_API_KEY."
    return setting("", "Endpoint", help, operator=True, private=True, max_length=1000, advanced=True)


def plain_endpoint() -> Any:
    """Strips the setting `endpoint`, and refuses an address that may hold a secret."""

    def plain(address: str) -> str:
        if "@" in address or "?" in address:
            raise ValueError(
                "Endpoint (endpoint) holds a password or a query. Put keys in LIVEPAPER_API_KEY."
            )
        return address.strip()

    return field_validator("endpoint")(plain)
