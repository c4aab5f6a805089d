// An incremental reader of HTTP/1.x requests (RFC 9112). It keeps only what
// framing and keep-alive need, allocates nothing, and discards bodies.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

// Returns whether all of text is one number that fits.
inline bool parse_number(std::string_view text, std::uint64_t& number, int base = 10) {
    const char* end = text.data() + text.size();
    const auto result = std::from_chars(text.data(), end, number, base);
    return result.ec == std::errc{} && result.ptr == end;
}

class RequestReader {
public:
    // none is only passed between the private steps; read never returns it.
    enum class Event { none, need_more, wants_continue, complete, malformed, too_large };

    // Consumes input up to the next event. What need_more leaves is part of a
    // line; the caller offers it again with the bytes that follow.
    Event read(std::string_view& input) {
        for (;;) {
            const bool in_data = state_ == State::body || state_ == State::chunk;
            if (const Event event = in_data ? skip_data(input) : next_line(input); event != Event::none) return event;
        }
    }

    bool is_head() const { return is_head_; }
    bool is_http10() const { return is_http10_; }
    bool keep_alive() const { return !says_close_ && (!is_http10_ || says_keep_alive_); }

private:
    enum class State : std::uint8_t { request_line, headers, body, chunk_size, chunk, chunk_end, trailers };

    static constexpr std::size_t max_line = 8 << 10, max_head = 64 << 10;
    static constexpr std::size_t npos = std::string_view::npos;

    Event skip_data(std::string_view& input) {
        const std::uint64_t taken = std::min<std::uint64_t>(left_, input.size());
        input.remove_prefix(taken);
        left_ -= taken;
        if (left_ > 0) return Event::need_more;
        return state_ == State::body ? Event::complete : enter(State::chunk_end);
    }

    Event next_line(std::string_view& input) {
        const std::size_t end = input.find('\n');
        if (std::min(end, input.size()) > max_line) return Event::too_large;
        if (end == npos) return Event::need_more;
        std::string_view line = input.substr(0, end);
        input.remove_prefix(end + 1);
        if (line.ends_with('\r')) line.remove_suffix(1);

        if (state_ == State::chunk_size) return chunk_size(line);
        if (state_ == State::chunk_end) return line.empty() ? enter(State::chunk_size) : Event::malformed;
        head_bytes_ += static_cast<std::uint32_t>(end + 1);
        if (head_bytes_ > max_head) return Event::too_large;
        if (state_ == State::request_line) return line.empty() ? Event::none : request_line(line);
        if (state_ == State::trailers) return line.empty() ? Event::complete : Event::none;
        return line.empty() ? end_of_head() : header(line);
    }

    Event request_line(std::string_view line) {
        const std::size_t first = line.find(' '), last = line.rfind(' ');
        if (first == npos || first == 0 || last <= first + 1 || line.find(' ', first + 1) != last) return Event::malformed;
        const std::string_view version = line.substr(last + 1);
        is_http10_ = version == "HTTP/1.0";
        is_head_ = line.starts_with("HEAD ");
        return is_http10_ || version == "HTTP/1.1" ? enter(State::headers) : Event::malformed;
    }

    Event header(std::string_view line) {
        const std::size_t colon = line.find(':');
        if (colon == npos || colon == 0 || is_blank(line[0]) || is_blank(line[colon - 1])) return Event::malformed;
        const std::string_view name = line.substr(0, colon), value = trim(line.substr(colon + 1));
        if (is(name, "host")) {
            if (has_host_) return Event::malformed;
            has_host_ = true;
        } else if (is(name, "connection")) {
            says_close_ |= lists(value, "close");
            says_keep_alive_ |= lists(value, "keep-alive");
        } else if (is(name, "content-length")) {
            std::uint64_t length = 0;
            if (!parse_number(value, length) || (has_length_ && length != left_)) return Event::malformed;
            has_length_ = true;
            left_ = length;
        } else if (is(name, "transfer-encoding")) {
            if (is_chunked_ || is_http10_ || !is(value, "chunked")) return Event::malformed;
            is_chunked_ = true;
        } else if (is(name, "expect")) {
            expects_continue_ = !is_http10_ && is(value, "100-continue");
        }
        return Event::none;
    }

    Event end_of_head() {
        if ((is_chunked_ && has_length_) || (!has_host_ && !is_http10_)) return Event::malformed;
        if (!is_chunked_ && left_ == 0) return Event::complete;
        state_ = is_chunked_ ? State::chunk_size : State::body;
        return expects_continue_ ? Event::wants_continue : Event::none;
    }

    Event chunk_size(std::string_view line) {
        if (!parse_number(trim(line.substr(0, line.find(';'))), left_, 16)) return Event::malformed;
        return enter(left_ == 0 ? State::trailers : State::chunk);
    }

    Event enter(State state) {
        state_ = state;
        return Event::none;
    }

    static bool is_blank(char c) { return c == ' ' || c == '\t'; }

    static std::string_view trim(std::string_view text) {
        while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
        while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
        return text;
    }

    // Compares text, in any case, with a lower-case word.
    static bool is(std::string_view text, std::string_view word) {
        return std::equal(text.begin(), text.end(), word.begin(), word.end(),
                          [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; });
    }

    static bool lists(std::string_view list, std::string_view word) {
        for (;;) {
            const std::size_t comma = list.find(',');
            if (is(trim(list.substr(0, comma)), word)) return true;
            if (comma == npos) return false;
            list.remove_prefix(comma + 1);
        }
    }

    std::uint64_t left_ = 0;  // of the body, or of the current chunk
    std::uint32_t head_bytes_ = 0;
    State state_ = State::request_line;
    bool is_head_ = false, is_http10_ = false, is_chunked_ = false, has_host_ = false, has_length_ = false;
    bool says_close_ = false, says_keep_alive_ = false, expects_continue_ = false;
};
