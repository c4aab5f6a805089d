// Opens the address that LISTEN names.
#pragma once

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "request.hpp"
#include "system.hpp"

class Listener {
public:
    explicit Listener(const std::string& address) {
        const std::string tcp = "http://", local = "http+unix://";
        if (address.starts_with(tcp)) {
            bind_tcp(address.substr(tcp.size()));
        } else if (address.starts_with(local)) {
            bind_unix(address.substr(local.size()));
        } else {
            throw std::invalid_argument("LISTEN is \"" + address + "\"; this app needs http://HOST:PORT or http+unix:///PATH");
        }
        // The kernel cuts the backlog to somaxconn.
        check(::listen(fd(), 65535), "listen");
        check(set_nonblocking(fd()) ? 0 : -1, "fcntl");
    }

    ~Listener() {
        if (!path_.empty()) ::unlink(path_.c_str());
    }

    int fd() const { return socket_.get(); }

private:
    void bind_tcp(std::string address) {
        if (address.ends_with('/')) address.pop_back();
        const std::size_t colon = address.rfind(':');
        const std::string port = address.substr(colon + 1);
        if (std::uint64_t number = 0; colon == std::string::npos || !parse_number(port, number) || number > 65535) {
            throw std::invalid_argument("LISTEN needs a port from 0 to 65535, as in http://127.0.0.1:8080");
        }
        std::string host = address.substr(0, colon);
        if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

        addrinfo hints{};
        hints.ai_flags = AI_PASSIVE | AI_NUMERICSERV;
        hints.ai_socktype = SOCK_STREAM;
        addrinfo* found = nullptr;
        if (const int error = ::getaddrinfo(host.empty() ? nullptr : host.c_str(), port.c_str(), &hints, &found)) {
            throw std::runtime_error(address + ": " + ::gai_strerror(error));
        }
        const std::unique_ptr<addrinfo, void (*)(addrinfo*)> first(found, ::freeaddrinfo);
        socket_ = Fd(check(::socket(first->ai_family, SOCK_STREAM, 0), "socket"));
        const int on = 1;
        check(::setsockopt(fd(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "SO_REUSEADDR");
        // Accepted sockets inherit it.
        check(::setsockopt(fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY");
        check(::bind(fd(), first->ai_addr, first->ai_addrlen), "listening on " + address);
    }

    void bind_unix(const std::string& path) {
        sockaddr_un address{};
        if (path.empty() || path.size() >= sizeof address.sun_path) {
            throw std::invalid_argument("the socket path needs 1 to " + std::to_string(sizeof address.sun_path - 1) + " bytes");
        }
        address.sun_family = AF_UNIX;
        path.copy(address.sun_path, path.size());
        socket_ = Fd(check(::socket(AF_UNIX, SOCK_STREAM, 0), "socket"));
        check(::bind(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "listening on " + path);
        path_ = path;
        // A proxy may run as another user.
        check(::chmod(path.c_str(), 0666), "chmod " + path);
    }

    Fd socket_;
    std::string path_;
};
