// A worker is a thread with its own poller and its own pool of connections.
// Workers share nothing on the request path. The first one also accepts, and
// deals new sockets to all in turn, so that each gets an equal share.
#pragma once

#include <atomic>
#include <deque>
#include <vector>

#include "connection.hpp"

// A Mailbox passes descriptors to a worker through a pipe, and wakes it.
class Mailbox {
public:
    static constexpr int stop = -1;

    Mailbox() {
        std::array<int, 2> ends{};
        check(::pipe(ends.data()), "pipe");
        out_ = Fd(ends[0]);
        in_ = Fd(ends[1]);
    }

    int fd() const { return out_.get(); }
    void post(int message) const { check(static_cast<int>(::write(in_.get(), &message, sizeof message)), "write"); }

    int take() const {
        int message = stop;
        check(static_cast<int>(::read(out_.get(), &message, sizeof message)), "read");
        return message;
    }

private:
    Fd out_, in_;
};

// Server is what the workers have in common.
struct Server {
    int listener = -1;
    std::string body;
    std::size_t max_connections = 0;
    std::vector<Mailbox> mailboxes;
    std::atomic<std::size_t> connections = 0;
};

template <class Poller>
class Worker {
public:
    Worker(Server& server, std::size_t index) : server_(server), mailbox_(server.mailboxes[index]), scratch_(server.body) {
        const bool watching = poller_.add(mailbox_.fd()) && (index != 0 || poller_.add(server.listener));
        check(watching ? 0 : -1, "watching the listener");
    }

    void run() {
        std::vector<int> ready;
        for (;;) {
            ready.clear();
            poller_.wait(ready);
            scratch_.refresh_date();
            for (const int fd : ready) {
                if (fd == server_.listener) {
                    accept_some();
                } else if (fd != mailbox_.fd()) {
                    serve(fd);
                } else if (const int message = mailbox_.take(); message != Mailbox::stop) {
                    adopt(message);
                } else {
                    return;
                }
            }
        }
    }

private:
    void serve(int fd) {
        Connection& connection = *by_fd_[fd];
        const Interest before = connection.interest();
        if (!connection.advance(scratch_) || (connection.interest() != before && !poller_.change(fd, connection.interest()))) {
            poller_.forget(fd);
            release(connection);
        }
    }

    // Stops after a while, so that a flood of new clients cannot starve the open ones.
    void accept_some() {
        for (int i = 0; i < 256; ++i) {
            const int fd = accept_one();
            if (fd < 0) return;
            if (server_.connections.load() >= server_.max_connections) {
                turn_away(Fd(fd));
                continue;
            }
            ++server_.connections;
            turn_ = (turn_ + 1) % server_.mailboxes.size();
            if (turn_ == 0) {
                adopt(fd);
            } else {
                server_.mailboxes[turn_].post(fd);
            }
        }
    }

    int accept_one() const {
#ifdef __linux__
        return ::accept4(server_.listener, nullptr, nullptr, SOCK_NONBLOCK);
#else
        return ::accept(server_.listener, nullptr, nullptr);  // inherits O_NONBLOCK
#endif
    }

    void turn_away(const Fd& socket) {
        const std::string reply = refusal("503 Service Unavailable");
        ::recv(socket.get(), scratch_.input.data(), scratch_.input.size(), 0);
        ::send(socket.get(), reply.data(), reply.size(), 0);
    }

    void adopt(int fd) {
        if (free_.empty()) free_.push_back(&pool_.emplace_back());
        Connection& connection = *free_.back();
        free_.pop_back();
        connection = Connection(fd);
        if (by_fd_.size() <= static_cast<std::size_t>(fd)) by_fd_.resize(fd + 1);
        by_fd_[fd] = &connection;
        if (!poller_.add(fd)) release(connection);
    }

    void release(Connection& connection) {
        // The count falls first: a client that sees the close may be back at once.
        --server_.connections;
        std::exchange(connection, {});  // unlike assignment, frees its buffers
        free_.push_back(&connection);
    }

    Server& server_;
    const Mailbox& mailbox_;
    Scratch scratch_;
    Poller poller_;
    std::deque<Connection> pool_;  // a deque, so that growing moves none
    std::vector<Connection*> free_, by_fd_;
    std::size_t turn_ = 0;
};
