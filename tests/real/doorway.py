"""Runs inside a new network namespace: listens on some ports there, hands the sockets out, and becomes the program.

Usage: doorway.py DESCRIPTOR PORT,PORT COMMAND...
"""

import os
import socket
import sys

descriptor, ports, *command = sys.argv[1:]
with socket.socket(fileno=int(descriptor)) as channel:
    listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports.split(",")]
    socket.send_fds(channel, [b"."], [listener.fileno() for listener in listeners])
os.execvp(command[0], command)
