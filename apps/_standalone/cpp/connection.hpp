// One client's exchange: bytes in, replies out, resumed wherever the socket stopped it.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "poller.hpp"
#include "request.hpp"

inline std::string refusal(const std::string& status) {
    return "HTTP/1.1 " + status + "\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
}

// Scratch is what a worker lends to the connection that it is serving. Thanks to
// it, a connection owns buffers only while a request or a reply is cut short.
struct Scratch {
    explicit Scratch(std::string_view shared_body) : body(shared_body) {}

    void refresh_date() {
        const std::time_t now = std::time(nullptr);
        if (now == dated) return;
        dated = now;
        std::tm parts{};
        std::array<char, 32> date{};
        std::strftime(date.data(), date.size(), "%a, %d %b %Y %H:%M:%S GMT", ::gmtime_r(&now, &parts));
        head = std::string("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nDate: ") + date.data() +
               "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n";
    }

    std::string_view body;
    std::string head;  // without its closing blank line
    std::time_t dated = 0;
    std::vector<char> input = std::vector<char>(64 << 10);
    std::string output;
};

class Connection {
public:
    Connection() = default;
    explicit Connection(int fd) : socket_(fd) {}

    Interest interest() const { return is_stuck() ? Interest::write : Interest::read; }

    // Does what the socket is ready for. Returns false once the connection is over.
    bool advance(Scratch& scratch) {
        if (is_stuck()) {
            const std::string stuck = std::exchange(unsent_, {});
            return send(stuck) && answer(scratch, {});
        }
        const ssize_t count = ::recv(socket_.get(), scratch.input.data(), scratch.input.size(), 0);
        if (count <= 0) return count < 0 && should_retry();
        return phase_ == Phase::draining || answer(scratch, {scratch.input.data(), static_cast<std::size_t>(count)});
    }

private:
    // Closing on unread input would reset the connection and could destroy the
    // last reply, so then the input is drained until the client closes.
    enum class Phase : std::uint8_t { serving, closing, refusing, draining };

    // Bodies up to this size are copied, so that pipelined replies share one send.
    static constexpr std::size_t max_copied_body = 4 << 10, max_batch = 32 << 10;

    bool is_stuck() const { return !unsent_.empty() || !unsent_body_.empty(); }

    bool answer(Scratch& scratch, std::string_view input) {
        std::string joined = std::exchange(unread_, {});
        if (!joined.empty()) input = joined.append(input);
        bool more = true;
        while (more && phase_ == Phase::serving && !is_stuck()) {
            scratch.output.clear();
            more = fill_batch(scratch, input);
            if (!send(scratch.output)) return false;
        }
        if (!input.empty()) unread_ = input;
        if (phase_ == Phase::serving || is_stuck()) return true;
        if (phase_ == Phase::closing && input.empty()) return false;
        phase_ = Phase::draining;
        return ::shutdown(socket_.get(), SHUT_WR) == 0;
    }

    // Writes replies into scratch.output. Returns whether input may hold more requests.
    bool fill_batch(Scratch& scratch, std::string_view& input) {
        using Event = RequestReader::Event;
        while (phase_ == Phase::serving && unsent_body_.empty() && scratch.output.size() < max_batch) {
            const Event event = reader_.read(input);
            if (event == Event::need_more) return false;
            if (event == Event::complete) {
                reply(scratch);
            } else if (event == Event::wants_continue) {
                scratch.output += "HTTP/1.1 100 Continue\r\n\r\n";
            } else {
                scratch.output += refusal(event == Event::too_large ? "431 Request Header Fields Too Large" : "400 Bad Request");
                phase_ = Phase::refusing;
            }
        }
        return true;
    }

    void reply(Scratch& scratch) {
        scratch.output += scratch.head;
        if (!reader_.keep_alive()) {
            scratch.output += "Connection: close\r\n";
            phase_ = Phase::closing;
        } else if (reader_.is_http10()) {
            scratch.output += "Connection: keep-alive\r\n";
        }
        scratch.output += "\r\n";
        const std::string_view body = reader_.is_head() ? std::string_view{} : scratch.body;
        if (body.size() <= max_copied_body) {
            scratch.output += body;
        } else {
            unsent_body_ = body;
        }
        reader_ = {};
    }

    // Sends text and then unsent_body_ in one call, and keeps what did not fit.
    bool send(std::string_view text) {
        if (text.empty() && unsent_body_.empty()) return true;
        const ssize_t count = unsent_body_.empty() ? ::send(socket_.get(), text.data(), text.size(), 0) : send_with_body(text);
        if (count < 0 && !should_retry()) return false;
        const std::size_t sent = count < 0 ? 0 : static_cast<std::size_t>(count);
        if (sent < text.size()) {
            unsent_ = text.substr(sent);
        } else {
            unsent_body_.remove_prefix(sent - text.size());
        }
        return true;
    }

    ssize_t send_with_body(std::string_view text) const {
        const std::array<iovec, 2> parts{{{const_cast<char*>(text.data()), text.size()},
                                          {const_cast<char*>(unsent_body_.data()), unsent_body_.size()}}};
        return ::writev(socket_.get(), parts.data(), parts.size());
    }

    Fd socket_;
    Phase phase_ = Phase::serving;
    RequestReader reader_;
    std::string unread_, unsent_;
    std::string_view unsent_body_;  // the tail of the shared body; it follows unsent_
};
