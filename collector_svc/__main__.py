import signal
import sys


def main() -> None:
    # Loading the libraries takes a second, in which a request to reload would end the process.
    if sys.argv[1:2] == ["run"]:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    from collector_svc.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
