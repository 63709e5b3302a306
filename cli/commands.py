"""The commands and their options."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cuelight import __version__

app = typer.Typer(
    help="A scene automation server: when, if, then.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def _setting(name: str, meaning: str, *flags: str, **more: Any) -> Any:
    """An option that is also an environment variable."""
    flags = flags or (f"--{name.lower().replace('_', '-')}",)
    return typer.Option(*flags, envvar=f"CUELIGHT_{name}", help=meaning, **more)


Host = Annotated[str, _setting("HOST", "The address to listen on.")]
Port = Annotated[int, _setting("PORT", "0 picks a free one.", min=0, max=65535)]
Data = Annotated[Path, _setting("DATA", "The folder for the database.")]
DatabaseUrl = Annotated[str | None, _setting("DATABASE_URL", "sqlite:///FILE, instead of --data.")]
AdminKey = Annotated[str | None, _setting("ADMIN_KEY", "Without it, the first start makes one.")]
Url = Annotated[str, _setting("URL", "The server.")]
Key = Annotated[
    str | None,
    typer.Option(envvar=["CUELIGHT_KEY", "CUELIGHT_ADMIN_KEY"], help="An API key for the site."),
]

_DATA = Path("cuelight-data")
_URL = "http://127.0.0.1:8080"


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cuelight {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(host: Host = "127.0.0.1", port: Port = 8080, admin_key: AdminKey = None) -> None:
    """Serve an example home with simulated devices, and show its runs."""
    from cuelight.cli import logs, serving
    from cuelight.cli.demo import show

    logs.set_up_logs("warning", "text")
    serving.run_to_the_end(show.demo(host, port, admin_key))


@app.command()
def serve(
    site_files: Annotated[list[Path] | None, typer.Argument(help="Applied at start.")] = None,
    host: Host = "127.0.0.1",
    port: Port = 8080,
    data: Data = _DATA,
    database_url: DatabaseUrl = None,
    admin_key: AdminKey = None,
    mqtt: Annotated[
        str | None,
        _setting("MQTT_URL", "mqtt://[user:password@]host[:port], or mqtts://.", "--mqtt"),
    ] = None,
    mqtt_ca_file: Annotated[Path | None, _setting("MQTT_CA_FILE", "The broker's CA.")] = None,
    mqtt_cert_file: Annotated[Path | None, _setting("MQTT_CERT_FILE", "Our certificate.")] = None,
    mqtt_key_file: Annotated[Path | None, _setting("MQTT_KEY_FILE", "Its private key.")] = None,
    keep_runs: Annotated[str, _setting("KEEP_RUNS", "How long runs are kept.")] = "30d",
    keep_audit: Annotated[str, _setting("KEEP_AUDIT", "How long the audit trail is.")] = "365d",
    keep_ledger: Annotated[str, _setting("KEEP_LEDGER", "How long the ledger is.")] = "30d",
    allow_networks: Annotated[
        str, _setting("ALLOW_NETWORKS", "Private ranges that webhooks may reach, with commas.")
    ] = "",
    notifications_an_hour: Annotated[
        int, _setting("NOTIFICATIONS_AN_HOUR", "The most for one site.", min=1)
    ] = 1_000,
    weather_provider: Annotated[
        Literal["open-meteo", "met-norway", "off"], _setting("WEATHER_PROVIDER", "Whom to ask.")
    ] = "open-meteo",
    weather_url: Annotated[str | None, _setting("WEATHER_URL", "Its base URL.")] = None,
    weather_key: Annotated[str | None, _setting("WEATHER_KEY", "For Open-Meteo.")] = None,
    weather_contact: Annotated[
        str | None, _setting("WEATHER_CONTACT", "Your email or site, for MET Norway.")
    ] = None,
    weather_precision: Annotated[
        int, _setting("WEATHER_PRECISION", "Characters of a cell's geohash.", min=1, max=7)
    ] = 5,
    weather_period: Annotated[str, _setting("WEATHER_PERIOD", "Between two fetches.")] = "1h",
    weather_slice: Annotated[
        str | None, _setting("WEATHER_SLICE", "Default: a twelfth of the period.")
    ] = None,
    weather_quota: Annotated[
        str | None, _setting("WEATHER_QUOTA", "Such as 600/1m,10000/1d, or none.")
    ] = None,
    guard_same_laps: Annotated[
        int, _setting("GUARD_SAME_LAPS", "Tight laps of a loop, with one value.", min=1)
    ] = 5,
    guard_any_laps: Annotated[int, _setting("GUARD_ANY_LAPS", "With any value.", min=1)] = 32,
    guard_repeats: Annotated[
        int, _setting("GUARD_REPEATS", "Equal starts in the window, before it slows.", min=1)
    ] = 20,
    guard_window: Annotated[str, _setting("GUARD_WINDOW", "That window.")] = "60s",
    guard_slow: Annotated[str, _setting("GUARD_SLOW", "Between starts, once slowed.")] = "10s",
    guard_burst: Annotated[int, _setting("GUARD_BURST", "A scene's starts at once.", min=1)] = 60,
    guard_rate: Annotated[float, _setting("GUARD_RATE", "Then, a second.", min=0.001)] = 2,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], _setting("LOG_LEVEL", "The least to log.")
    ] = "info",
    log_format: Annotated[
        Literal["auto", "json", "text"], _setting("LOG_FORMAT", "auto is JSON, but on a terminal.")
    ] = "auto",
) -> None:
    """Run the server."""
    from cuelight.cli import logs, server, serving, weather
    from cuelight.connectors.devices.brokers import Broker
    from cuelight.connectors.webhooks.addresses import read_networks
    from cuelight.engine.model.durations import read_duration
    from cuelight.engine.site.limits import GuardLimits, Limits
    from cuelight.runtime.events.couriers import DeliverySettings
    from cuelight.runtime.settings import RuntimeSettings
    from cuelight.runtime.store.retention import Retention
    from cuelight.runtime.weather.settings import read_quota

    with _reading("--mqtt / CUELIGHT_MQTT_URL"):
        broker = (
            Broker.from_url(mqtt, mqtt_ca_file, mqtt_cert_file, mqtt_key_file) if mqtt else None
        )
    with _reading("--keep-runs / CUELIGHT_KEEP_RUNS"):
        runs = read_duration(keep_runs)
    with _reading("--keep-audit / CUELIGHT_KEEP_AUDIT"):
        audit = read_duration(keep_audit)
    with _reading("--weather-contact / CUELIGHT_WEATHER_CONTACT"):
        weather.check_contact(weather_provider, weather_contact)
    with _reading("--weather-url / CUELIGHT_WEATHER_URL"):
        provider = weather.provider_of(weather_provider, weather_url, weather_key, weather_contact)
    with _reading("--weather-quota / CUELIGHT_WEATHER_QUOTA"):
        quota = None if weather_quota is None else read_quota(weather_quota)
    with _reading("--weather-period / CUELIGHT_WEATHER_PERIOD"):
        plan = weather.settings_of(weather_precision, weather_period, None, quota)
    with _reading("--weather-slice / CUELIGHT_WEATHER_SLICE"):
        if weather_slice is not None:
            plan = weather.settings_of(weather_precision, weather_period, weather_slice, quota)
    with _reading("--guard-window / CUELIGHT_GUARD_WINDOW"):
        window = read_duration(guard_window)
    with _reading("--guard-slow / CUELIGHT_GUARD_SLOW"):
        slow = read_duration(guard_slow)
    with _reading("--guard-rate / CUELIGHT_GUARD_RATE"):
        if not math.isfinite(guard_rate):
            raise ValueError(f"expected a number of starts a second, not {guard_rate}.")
    guard = GuardLimits(
        guard_same_laps, guard_any_laps, guard_repeats, window, slow, guard_burst, guard_rate
    )
    with _reading("--keep-ledger / CUELIGHT_KEEP_LEDGER"):
        retention = Retention(runs, audit, read_duration(keep_ledger))
    with _reading("--allow-networks / CUELIGHT_ALLOW_NETWORKS"):
        deliveries = DeliverySettings(read_networks(allow_networks), notifications_an_hour)
    settings = server.ServerSettings(
        database=_database(data, database_url),
        host=host,
        port=port,
        site_files=site_files or (),
        admin_key=admin_key and admin_key.strip(),
        runtime=RuntimeSettings(broker, retention, Limits(guard), provider, plan, deliveries),
    )
    logs.set_up_logs(log_level, log_format)
    serving.run_to_the_end(serving.serve(settings))


@contextmanager
def _reading(setting: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=setting) from None


def _database(data: Path, url: str | None) -> Path:
    from cuelight.runtime.store.database import database_path

    with _reading("--database-url / CUELIGHT_DATABASE_URL"):
        return database_path(data, url)


@app.command()
def check(
    site_file: Path,
    as_json: AsJson = False,
    graph: Annotated[
        bool, typer.Option("--graph", help="Print which scene can start which, as Mermaid.")
    ] = False,
) -> None:
    """Validate a site file and look for loops. Exit 1 for a warning, 2 if it is invalid."""
    from cuelight.cli import checking

    checking.check(site_file, as_json=as_json, as_graph=graph)


@app.command()
def simulate(scenario: Path, as_json: AsJson = False) -> None:
    """Play a scenario in virtual time. Exit 2 if it is invalid, 3 if it never goes quiet."""
    from cuelight.cli import simulating

    simulating.simulate(scenario, as_json=as_json)


@app.command()
def test(scenarios: list[Path]) -> None:
    """Play scenarios, or folders of them, and compare with `expect`. Exit 1 if any differs."""
    from cuelight.cli import simulating

    simulating.test(scenarios)


@app.command()
def apply(
    site_file: Path,
    url: Url = _URL,
    key: Key = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Delete what the file lacks.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse an endless loop.")] = False,
) -> None:
    """Apply a site file to a running server, whole or not at all."""
    from cuelight.cli import remote

    remote.apply(remote.Remote(url, key), site_file, dry_run=dry_run, prune=prune, strict=strict)


@app.command()
def export(site: str, url: Url = _URL, key: Key = None, as_json: AsJson = False) -> None:
    """Print a running server's site as a site file."""
    from cuelight.cli import remote

    remote.export(remote.Remote(url, key), site, as_json=as_json)


@app.command()
def watch(
    site: str,
    url: Url = _URL,
    key: Key = None,
    as_json: AsJson = False,
    states: Annotated[bool, typer.Option(help="Also show devices' values as they change.")] = True,
) -> None:
    """Follow a site's events. After a lost connection, it goes on where it was."""
    from cuelight.cli import remote, watching

    watching.watch(remote.Remote(url, key), site, as_json=as_json, with_states=states)


@app.command()
def heartbeat(
    coordinator: Annotated[str, _setting("COORDINATOR", "The coordinator's own URL.")],
    interval: Annotated[str, _setting("INTERVAL", "Seconds, or a duration.")] = "300",
    url: Url = _URL,
    key: Annotated[str | None, _setting("KEY", "The gateway's own key.")] = None,
) -> None:
    """Read a coordinator's state and send it as its heartbeat, through outages of either side."""
    from cuelight.cli import forwarding, remote
    from cuelight.engine.model.durations import read_duration

    with _reading("--interval"):
        if not (length := read_duration(interval)):
            raise ValueError("must be longer than zero.")
    forwarding.forward(remote.Remote(url, key), coordinator, length)


@app.command()
def migrate(data: Data = _DATA, database_url: DatabaseUrl = None) -> None:
    """Create the database, or bring it up to date. A server does this when it starts."""
    from cuelight.cli import maintenance

    maintenance.migrate(_database(data, database_url))


keys = typer.Typer(help="Make, list and revoke API keys, in the database.", no_args_is_help=True)
app.add_typer(keys, name="keys")


@keys.command("create")
def create_key(
    role: Annotated[Literal["admin", "editor", "viewer", "device"], typer.Option()],
    site: Annotated[list[str] | None, typer.Option(help="A site it reaches. Repeatable.")] = None,
    device: Annotated[list[str] | None, typer.Option(help="For a device key. Repeatable.")] = None,
    name: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    user: Annotated[int | None, typer.Option(help="Its owner's id. Default: the first.")] = None,
    data: Data = _DATA,
    database_url: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it, this once."""
    from cuelight.cli import maintenance

    form = {"role": role, "sites": site, "devices": device, "name": name, "user_id": user}
    maintenance.create_key(_database(data, database_url), form, as_json=as_json)


@keys.command("list")
def list_keys(
    data: Data = _DATA, database_url: DatabaseUrl = None, as_json: AsJson = False
) -> None:
    """List the keys, without their secrets."""
    from cuelight.cli import maintenance

    maintenance.list_keys(_database(data, database_url), as_json=as_json)


@keys.command("revoke")
def revoke_key(key_id: str, data: Data = _DATA, database_url: DatabaseUrl = None) -> None:
    """Revoke a key by its id, at once."""
    from cuelight.cli import maintenance

    maintenance.revoke_key(_database(data, database_url), key_id)
