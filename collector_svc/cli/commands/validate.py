from collector_svc.cli.options import ConfigOption


def validate(config: ConfigOption = None) -> None:
    """Check a config and the files it names, and say what it will do."""
    from collector_svc.config.description import check_and_describe
    from collector_svc.config.loading import load_config
    from collector_svc.settings.text import printable

    for line in check_and_describe(load_config(config)):
        print(printable(line))
    print(f"{config or 'The default config'} is valid.")
