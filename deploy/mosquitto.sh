#!/bin/sh
# Starts Mosquitto with two users: the cluster, and one for devices, which cannot send commands.
set -eu
folder=${MOSQUITTO_FOLDER:-/mosquitto/data}
umask 077
cd "$folder"
rm -f passwords acl mosquitto.conf
printf 'cuelight:%s\ndevices:%s\n' "$MQTT_PASSWORD" "$MQTT_DEVICE_PASSWORD" >passwords
mosquitto_passwd -U passwords
cat >acl <<END
user cuelight
topic readwrite #

user devices
topic write cuelight/+/+/state
topic write cuelight/+/+/result
topic read cuelight/+/+/set
END
cat >mosquitto.conf <<END
listener ${MOSQUITTO_LISTENER:-1883}
allow_anonymous false
password_file $folder/passwords
acl_file $folder/acl
persistence true
persistence_location $folder/
autosave_interval 5
set_tcp_nodelay true
# Reports wait here while the cluster cannot take them.
max_queued_messages 1000000
END
[ "$(id -u)" != 0 ] || chown -R mosquitto "$folder"
exec mosquitto -c "$folder/mosquitto.conf"
