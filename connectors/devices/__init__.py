"""Reports from devices and commands to them, over MQTT or HTTP."""
