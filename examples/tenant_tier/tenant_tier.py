"""A processor from another package: it labels each run with its tenant's tier."""

from collector_svc.genai.run import Run
from collector_svc.settings.types import Names, Section


class TierSettings(Section):
    premium: Names


class TenantTier:
    Settings = TierSettings
    after = ()  # the processors whose results it reads, such as ("cost",)

    def __init__(self, settings: TierSettings) -> None:
        self._premium = set(settings.premium)

    def process(self, run: Run) -> None:
        if head := run.head:
            is_premium = head.attributes.get("app.tenant") in self._premium
            head.added["app.tier"] = "premium" if is_premium else "standard"
