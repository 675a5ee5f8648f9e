import json
import os
import socket


def sock_addr(name):
    return os.path.join(os.environ["TMPDIR"], name)


def connect(name):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(sock_addr(name))
    return connection, None


def request(connection, token, message):
    connection.sendall(json.dumps(message).encode() + b"\n")
    return json.loads(connection.makefile().readline())
