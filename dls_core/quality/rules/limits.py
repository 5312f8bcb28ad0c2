"""Limits on the time, memory and groups that a rule may use."""

from pydantic import BaseModel, ConfigDict, Field

from dls_core.config.secrets import DeploymentSettings


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    sql_seconds: float = Field(60, gt=0, le=86_400)
    sql_memory_mb: int = Field(1024, ge=16)
    # Past this, built-in rules go on in temporary files.
    scan_memory_mb: int = Field(1536, ge=64)
    max_groups: int = Field(1000, ge=1)


class LimitSettings(DeploymentSettings):
    quality: Limits = Limits()


def read_limits() -> Limits:
    return LimitSettings.load().quality
