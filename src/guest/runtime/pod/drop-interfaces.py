# Deletes each network interface of the pod but loopback, by netlink, since the image has no `ip`.
import socket
import struct

RTM_DELLINK, REQUEST_WITH_ACK = 17, 5

netlink = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
for index, name in socket.if_nameindex():
    if name != "lo":
        netlink.send(struct.pack("=IHHIIBxHiII", 32, RTM_DELLINK, REQUEST_WITH_ACK, 0, 0, 0, 0, index, 0, 0))
        # A failure shows when the fence is proven.
        netlink.recv(4096)
