"""A notification server with neither buttons nor markup. It prints each notification as a line of JSON."""
import json

from gi.repository import Gio, GLib

NAME = "org.freedesktop.Notifications"
METHODS = {"GetCapabilities": ([], "(as)", (["body"],)),
           "GetServerInformation": ([], "(ssss)", ("plain", "test", "1", "1.2")),
           "Notify": (["s", "u", "s", "s", "s", "as", "a{sv}", "i"], "(u)", (1,)),
           "CloseNotification": (["u"], "()", ())}


def describe(name):
    inputs, outputs, _ = METHODS[name]
    arguments = [(kind, "in") for kind in inputs] + [(kind, "out") for kind in GLib.Variant.split_signature(outputs)]
    return f"<method name='{name}'>" + "".join(f"<arg type='{k}' direction='{d}'/>" for k, d in arguments) + "</method>"


def answer(connection, sender, path, interface, name, parameters, call):
    if name == "Notify":
        print(json.dumps(dict(zip(["title", "body", "actions"], parameters.unpack()[3:6]))), flush=True)
    call.return_value(GLib.Variant(*METHODS[name][1:]))


node = Gio.DBusNodeInfo.new_for_xml(
    f"<node><interface name='{NAME}'>{''.join(map(describe, METHODS))}</interface></node>")
bus = Gio.bus_get_sync(Gio.BusType.SESSION)
bus.register_object("/org/freedesktop/Notifications", node.interfaces[0], answer)
Gio.bus_own_name_on_connection(bus, NAME, 0, lambda *_: print("ready", flush=True), None)
GLib.MainLoop().run()
