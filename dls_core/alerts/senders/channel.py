"""The base class of alert channels: settings as fields, and a way to send."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr

from dls_core.alerts.notice import Notice


def _web_address(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().lower().startswith(("https://", "http://")):
        raise ValueError("write the whole address, starting with https://")
    return url


WebAddress = Annotated[SecretStr, AfterValidator(_web_address)]


class Channel(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    title: ClassVar[str]
    # The service's rate limit.
    seconds_apart: ClassVar[float] = 0
    read_by_people: ClassVar[bool] = True

    type: str
    timeout_seconds: float = Field(10, gt=0, le=60)

    @abstractmethod
    def send(self, notice: Notice) -> None:
        """Sends a notice, or raises `NotDelivered`."""
