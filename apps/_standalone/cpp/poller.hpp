// Three ways to wait for sockets, behind one interface. All are level-triggered,
// so a request needs one read, with no second one to find the socket empty.
#pragma once

#include <poll.h>
#include <sys/select.h>
#ifdef __linux__
#include <sys/epoll.h>
#endif

#include <array>
#include <bit>
#include <cstddef>
#include <vector>

#include "system.hpp"

// A socket waits for one thing at a time: it is not read while a reply is stuck.
enum class Interest { read, write };

#ifdef __linux__
class EpollPoller {
public:
    bool add(int fd) { return control(EPOLL_CTL_ADD, fd, Interest::read); }
    bool change(int fd, Interest interest) { return control(EPOLL_CTL_MOD, fd, interest); }
    // Closing the socket removes it, which saves a system call.
    static void forget(int) {}

    void wait(std::vector<int>& ready) {
        const int count = ::epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), -1);
        for (int i = 0; i < count; ++i) ready.push_back(events_[i].data.fd);
    }

private:
    bool control(int operation, int fd, Interest interest) {
        epoll_event event{};
        event.events = interest == Interest::read ? EPOLLIN : EPOLLOUT;
        event.data.fd = fd;
        return ::epoll_ctl(epoll_.get(), operation, fd, &event) == 0;
    }

    Fd epoll_{check(::epoll_create1(0), "epoll_create1")};
    std::array<epoll_event, 1024> events_{};
};
#endif

class PollPoller {
public:
    bool add(int fd) {
        if (slot_.size() <= static_cast<std::size_t>(fd)) slot_.resize(fd + 1);
        slot_[fd] = watched_.size();
        watched_.push_back({fd, POLLIN, 0});
        return true;
    }

    bool change(int fd, Interest interest) {
        watched_[slot_[fd]].events = interest == Interest::read ? POLLIN : POLLOUT;
        return true;
    }

    void forget(int fd) {
        const pollfd last = watched_.back();
        watched_[slot_[fd]] = last;
        slot_[last.fd] = slot_[fd];
        watched_.pop_back();
    }

    void wait(std::vector<int>& ready) {
        if (::poll(watched_.data(), watched_.size(), -1) <= 0) return;
        for (const pollfd& entry : watched_) {
            if (entry.revents != 0) ready.push_back(entry.fd);
        }
    }

private:
    std::vector<pollfd> watched_;
    std::vector<std::size_t> slot_;  // each descriptor's place in watched_
};

// fd_set ends at descriptor 1023, but the kernel takes a bitmap of any length.
class SelectPoller {
public:
    bool add(int fd) {
        const std::size_t words = fd / word_bits + 1;
        if (reading_.size() < words) {
            reading_.resize(words);
            writing_.resize(words);
        }
        return change(fd, Interest::read);
    }

    bool change(int fd, Interest interest) {
        forget(fd);
        (interest == Interest::read ? reading_ : writing_)[fd / word_bits] |= bit(fd);
        return true;
    }

    void forget(int fd) {
        reading_[fd / word_bits] &= ~bit(fd);
        writing_[fd / word_bits] &= ~bit(fd);
    }

    void wait(std::vector<int>& ready) {
        readable_ = reading_;
        writable_ = writing_;
        const int limit = static_cast<int>(reading_.size()) * word_bits;
        if (::select(limit, as_set(readable_), as_set(writable_), nullptr, nullptr) <= 0) return;
        for (int first = 0; first < limit; first += word_bits) {
            Word word = readable_[first / word_bits] | writable_[first / word_bits];
            for (; word != 0; word &= word - 1) ready.push_back(first + std::countr_zero(word));
        }
    }

private:
    using Word = unsigned long;
    static constexpr int word_bits = 8 * sizeof(Word);

    static Word bit(int fd) { return Word{1} << (fd % word_bits); }
    static fd_set* as_set(std::vector<Word>& words) { return reinterpret_cast<fd_set*>(words.data()); }

    std::vector<Word> reading_, writing_, readable_, writable_;
};
