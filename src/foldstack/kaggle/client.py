"""The only module that touches the official client. Credentials stay with that client."""

import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from foldstack.errors import FoldstackError

_PAGE = 20
_ADVICE = {
    401: "Kaggle did not accept your credentials. Renew them for the kaggle client.",
    403: "Kaggle refused. Accept the competition's rules on its page, and check its name.",
    404: "Kaggle knows no such competition. Use the last part of its address.",
    429: "Kaggle asks for fewer requests. Try again later.",
}


@dataclass(frozen=True)
class Remote:
    ref: int
    pending: bool
    error: str | None
    public: float | None
    private: float | None


def _official_client() -> Any:
    try:
        from kaggle.api.kaggle_api_extended import KaggleApi
    except ModuleNotFoundError:
        raise FoldstackError("This needs the Kaggle client. Install foldstack with its `kaggle` extra.") from None
    client = KaggleApi()
    client.authenticate()
    return client


class Kaggle:
    def __init__(self, slug: str, client: Any = None) -> None:
        self.slug, self.client = slug, client or self._call(_official_client)

    @staticmethod
    def _call(function: Callable[..., Any], **arguments: Any) -> Any:
        """The client's own error text may quote a request with its token, so only its status is passed on."""
        try:
            with redirect_stdout(sys.stderr):
                return function(**arguments)
        except FoldstackError:
            raise
        except SystemExit:
            raise FoldstackError(
                "The Kaggle client found no credentials. Set them up as its documentation says."
            ) from None
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"status {status}" if status else type(error).__name__
            raise FoldstackError(
                _ADVICE.get(
                    status or 0, f"The request to Kaggle failed ({cause}). Check your connection and your daily limit."
                )
            ) from None

    def download(self, folder: Path) -> None:
        self._call(self.client.competition_download_files, competition=self.slug, path=str(folder), quiet=False)

    def upload(self, file: Path, message: str) -> int:
        reply = self._call(self.client.competition_submit, file_name=str(file), message=message, competition=self.slug)
        if not getattr(reply, "ref", 0):  # a failed upload returns normally
            raise FoldstackError("The upload to Kaggle failed, and no submission was spent. Try again.")
        return int(reply.ref)

    def submissions(self) -> Iterator[Remote]:
        """The newest first, page by page."""
        seen: set[int] = set()
        for page in count(1):
            listed = (
                self._call(
                    self.client.competition_submissions, competition=self.slug, page_number=page, page_size=_PAGE
                )
                or []
            )
            new = [item for item in listed if item is not None and item.ref not in seen]
            seen.update(item.ref for item in new)
            yield from map(_remote, new)
            if not new or len(listed) < _PAGE:
                return


def _remote(item: Any) -> Remote:
    status = getattr(item.status, "name", str(item.status)).upper()
    public, private = (float(score) if score else None for score in (item.public_score, item.private_score))
    return Remote(
        item.ref,
        status == "PENDING",
        (item.error_description or "no reason given") if status == "ERROR" else None,
        public,
        private,
    )
