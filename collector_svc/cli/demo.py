def demo() -> None:
    """Send agent runs through the real SDK and the real service, and show before and after."""
    import uvloop

    from collector_svc.cli.demo_view import show_tour
    from collector_svc.demo.tour import take_tour
    from collector_svc.service.logs import set_up_logging

    set_up_logging("warning")
    show_tour(uvloop.run(take_tour()))
