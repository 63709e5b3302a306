"""The load driver with which Home Assistant and Node-RED were measured too."""
