from contextlib import closing

from collector_svc.cli.options import ConfigOption
from collector_svc.settings.errors import UserError


def migrate(config: ConfigOption = None) -> None:
    """Bring the store and the archives to this version's formats, as the service does when it starts."""
    from collector_svc.archive.repair.damage import check_catalog
    from collector_svc.config.loading import load_config
    from collector_svc.settings.text import printable
    from collector_svc.store.database import FILE_NAME, Database

    loaded = load_config(config, default_exporter="file" if config else "archive")
    service, done = loaded.service, []
    if (service.state_dir / FILE_NAME).exists():
        with closing(Database(service.state_dir, service.keys)):  # which refuses while a service runs
            done.append(service.state_dir)
    for archive in loaded.archives.values():
        if archive.path.exists():
            if not check_catalog(archive.options(service.keys), migrate=True):
                raise UserError(f"this user cannot write to {archive.path}")
            done.append(archive.path)
    print(
        *(printable(f"{path} is up to date.") for path in done) if done else ["Nothing has been stored yet."],
        sep="\n",
    )
