"""Every setting, in groups that the parts of kref take one at a time."""

from kref.schemas.settings.anomaly import AnomalySettings
from kref.schemas.settings.fields import FieldSettings
from kref.schemas.settings.files import FileSettings
from kref.schemas.settings.formats import FormatSettings
from kref.schemas.settings.incidents import IncidentSettings
from kref.schemas.settings.kafka import KafkaSettings
from kref.schemas.settings.map import MapSettings
from kref.schemas.settings.notifications import AlertSettings
from kref.schemas.settings.refit import RefitSettings
from kref.schemas.settings.server import ServerSettings
from kref.schemas.settings.service import ServiceSettings

__all__ = [
    "AlertSettings",
    "AnomalySettings",
    "FieldSettings",
    "FileSettings",
    "FormatSettings",
    "IncidentSettings",
    "KafkaSettings",
    "MapSettings",
    "RefitSettings",
    "ServerSettings",
    "ServiceSettings",
    "Settings",
]


class Settings(
    ServerSettings,
    AlertSettings,
    ServiceSettings,
    KafkaSettings,
    FormatSettings,
    FileSettings,
    RefitSettings,
    IncidentSettings,
    AnomalySettings,
    MapSettings,
    FieldSettings,
):
    """kref's settings, as `kref.toml` spells them."""
