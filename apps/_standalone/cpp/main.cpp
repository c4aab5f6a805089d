// A bare HTTP/1.1 server that gives every request the same reply. It is the
// ceiling that the other apps are read against: a request costs one recv and
// one send, with no allocation and no lock.

// Lets select on macOS go past descriptor 1023.
#define _DARWIN_UNLIMITED_SELECT 1

#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "listener.hpp"
#include "worker.hpp"

namespace {

struct Options {
    std::string poller = "poll";
    std::size_t size = 0, threads = 1, max_connections = 16384;
};

std::size_t number_in(const std::string& flag, const std::string& text, std::uint64_t low, std::uint64_t high) {
    std::uint64_t number = 0;
    if (!parse_number(text, number) || number < low || number > high) {
        throw std::invalid_argument(flag + " is " + text + "; use " + std::to_string(low) + " to " + std::to_string(high));
    }
    return number;
}

Options parse_options(const std::vector<std::string>& args) {
    Options options;
    for (std::size_t i = 0; i < args.size(); i += 2) {
        const std::string& flag = args[i];
        if (i + 1 == args.size()) throw std::invalid_argument(flag + " needs a value");
        const std::string& value = args[i + 1];
        if (flag == "--poller") {
            options.poller = value;
        } else if (flag == "--size") {
            options.size = number_in(flag, value, 0, 64 << 20);
        } else if (flag == "--threads") {
            options.threads = number_in(flag, value, 1, 1024);
        } else if (flag == "--max-connections") {
            options.max_connections = number_in(flag, value, 1, 1 << 20);
        } else {
            throw std::invalid_argument("unknown flag " + flag + "; use --poller, --size, --threads or --max-connections");
        }
    }
    return options;
}

std::string make_body(std::size_t size) {
    std::string body;
    while (body.size() < size) body += "Hello World\n";
    body.resize(size);
    return body;
}

// Keeps the cap below the descriptor limit: a failing accept would leave the
// listener ready, and the loop spinning.
std::size_t affordable_connections(const Options& options) {
    const rlim_t own = 32 + 3 * options.threads;
    rlimit limit{};
    check(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
    const rlimit raised{std::min<rlim_t>(limit.rlim_max, options.max_connections + own), limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && ::setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
    if (limit.rlim_cur <= own) throw std::runtime_error("too few open files are allowed; raise ulimit -n");
    const std::size_t affordable = std::min<rlim_t>(options.max_connections, limit.rlim_cur - own);
    if (affordable < options.max_connections) {
        std::fprintf(stderr, "the limit on open files allows only %zu connections\n", affordable);
    }
    return affordable;
}

// Serves until SIGINT or SIGTERM.
template <class Poller>
void serve(const Options& options) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::signal(SIGPIPE, SIG_IGN);

    const char* address = std::getenv("LISTEN");
    const Listener listener(address != nullptr ? address : "");
    Server server{listener.fd(), make_body(options.size), affordable_connections(options), std::vector<Mailbox>(options.threads)};
    std::deque<Worker<Poller>> workers;
    for (std::size_t i = 0; i < options.threads; ++i) workers.emplace_back(server, i);
    std::vector<std::thread> threads;
    for (std::size_t i = 0; i < options.threads; ++i) threads.emplace_back(&Worker<Poller>::run, &workers[i]);

    int received = 0;
    ::sigwait(&signals, &received);
    // The accepting worker stops first, so that no socket is dealt to a stopped one.
    for (std::size_t i = 0; i < options.threads; ++i) {
        server.mailboxes[i].post(Mailbox::stop);
        threads[i].join();
    }
}

void run(const Options& options) {
#ifdef __linux__
    if (options.poller == "epoll") return serve<EpollPoller>(options);
#endif
    if (options.poller == "poll") return serve<PollPoller>(options);
    if (options.poller == "select") return serve<SelectPoller>(options);
    throw std::invalid_argument("--poller is " + options.poller + "; use poll, select or, on Linux, epoll");
}

}  // namespace

int main(int argc, char** argv) {
    try {
        run(parse_options({argv + 1, argv + argc}));
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "cpp: %s\n", error.what());
        return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? 2 : 1;
    }
}
