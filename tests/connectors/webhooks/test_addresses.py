import pytest

from cuelight.connectors.webhooks.addresses import is_allowed, read_networks

# These are only judged. Nothing connects to them.
PRIVATE = """
    0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 169.254.1.1 172.16.0.1 192.0.0.8 192.168.1.1
    198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 fc00::1 fd12::1 fe80::1 fe80::1%eth0 fec0::1 ff0e::1
    ::10.1.2.3 ::ffff:10.1.2.3 ::ffff:0:10.1.2.3 64:ff9b::10.1.2.3 2002:a01:203:: 2001::a01:203
"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_an_address_that_is_not_public_is_refused(address):
    assert not is_allowed(address, [])


@pytest.mark.parametrize("address", ["93.184.216.34", "::ffff:93.184.216.34", "2606:2800:220:1::1"])
def test_a_public_address_is_allowed(address):
    assert is_allowed(address, [])


def test_an_operator_allows_only_the_ranges_that_are_listed():
    allowed = read_networks(" 192.168.1.7/24, fd12::/16,")
    assert all(is_allowed(a, allowed) for a in ("192.168.1.9", "::ffff:192.168.1.9", "fd12::1"))
    assert not any(is_allowed(a, allowed) for a in ("192.168.2.9", "fd13::1", "127.0.0.1"))


def test_a_range_that_is_none_is_refused():
    with pytest.raises(ValueError, match="office"):
        read_networks("10.0.0.0/8,office")
