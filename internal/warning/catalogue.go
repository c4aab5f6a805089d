package warning

// About the plan.
var (
	SameProgram      = listed("same-program", "No tracked file differs between %s and the working tree, so both sides are the same program. Name an earlier commit, such as HEAD^.")
	MaybeSameProgram = listed("same-program", "The command starts %s and names no file of the repository, so both sides may be the same program. "+
		"Start what the build makes by a relative path, such as ./app.")
	SameImage          = listed("same-program", "%s and %s run the very same image, with the same settings. See that each build is given the name that is raced, and that it was pulled.")
	PathTwice          = listed("path-twice", "--path was given more than once, and only the last, %s, is requested. For several, use --traffic, a study file's requests, or load's --targets.")
	BodyWithGET        = listed("request-method", "The study's request has a body and no method, so it is sent as GET, where --body would POST. Give its method.")
	LowerCaseMethod    = listed("request-method", "The study's method %q is sent as it is written, where -m would send capitals. Most servers want those.")
	ParamsUnsent       = listed("params-unsent", "Params are for FastCGI, which no contender speaks, so they are not sent. Add --speaks fcgi, or use -H for a header.")
	ShortWindowsOfPart = listed("short-windows", "The windows at a steady rate were too short to judge the objective well, so the rate may be off. Raise --budget.")
	DebugMode          = listed("debug-mode", "%s turns debug mode on, which can make an app several times as slow, and so hides what a server does. Turn it off as production has it.")
	ServerLeftOut      = listed("server-left-out", "%s gave no figure, so the advice does not cover it: %s.")
	FirstGroup         = listed("first-group", "%s takes one load, so only the first of the study's %d groups was run (%s). Choose another with -c or --gomaxprocs.")
	FirstContender     = listed("first-contender", "soak takes one contender, so only %s was run. For another, give only its --via, and its limits.")
	TrafficLeftOut     = listed("traffic-left-out", "%s %s The result is that of the rest.")
	PathUnused         = listed("path-unused", "The URL has a path, which is not sent: each route of the traffic has its own. Put it in front of theirs if it belongs there.")
	ResumedElsewhere   = listed("resumed-elsewhere", "The run was resumed on a machine with other settings, so compare contenders within a group only.")
)

// About the machine.
var (
	SharedCPU = listed("shared-cpu", "The generator shared its CPU with the servers, which lowers all throughput and narrows the ratios. "+
		"Compare CPU per request, or run with a CPU to spare.")
	CPUQuota = listed("cpu-quota", "A cgroup quota of %.3g cores covers the generator and the servers together, and pauses them when it runs out. "+
		"Compare CPU per request, or lift the quota.")
	NoPinning         = listed("no-pinning", "This system cannot pin processes or make namespaces, and a slower, portable engine sent the load. Expect wider intervals than on Linux.")
	SharedCore        = listed("shared-core", "The generator and the servers are on threads of the same core, so each slows the other, which raises CPU per request and narrows the ratios. %s")
	UnlikeCores       = listed("unlike-cores", "The servers' CPUs (%s) mix fast and slow cores, so a contender's figures depend on where its threads land. %s")
	NUMA              = listed("numa", "The servers' CPUs (%s) span sockets or NUMA nodes, so a contender's figures depend on where its threads and memory land. %s")
	OneServerCPU      = listed("gomaxprocs", "The servers have one CPU, so the GOMAXPROCS sweep cannot be measured. Run it where they can have two or more.")
	LimitsOverCPUs    = listed("limits-over-cpus", "Its limits come to %g cores, and the servers have %g, so its figures are those of this machine and not of the limits. Run it on a larger one.")
	ShortOfCPUs       = listed("limits-over-cpus", "The servers' CPUs were full while the app had %.2f of its %g cores, so its figures are those of this machine and not of the limits. Run it on a larger one.")
	SharedNode        = listed("shared-node", "%d of %d generators found no node but the contenders', %s, so they take CPU from the servers. Add a node, or compare CPU per request.")
	CrowdedGenerators = listed("crowded-generators", "The cluster had no whole core for each generator, so they may hold each other back, which would read as a slower server. Run fewer, or add a node.")
	Unaccounted       = listed("unaccounted", "The pod's cgroup cannot be read from inside it (%s), so there are no figures for CPU, memory or throttling, and its limits were not confirmed. "+
		"Under a CPU limit, throughput may read 5%% high.")
	OtherPrograms = listed("interference", "Other programs took %s of the %s CPU time, so throughput reads low and ratios are noisier. "+
		"Stop them, or move the servers with --cpus.")
	Hypervisor    = listed("interference", "The hypervisor took %s of the %s CPU time, so throughput reads low and ratios are noisier. Use a machine with dedicated CPUs.")
	InterruptTime = listed("interrupt-time", "This kernel booked %s of the servers' CPU time as interrupts, to no process. "+
		"Throughput includes it and CPU per request does not; add that share when you size a machine.")
	Paused           = listed("paused", "servebench was suspended during the race. The load that this spoiled was discarded and sent again.")
	KernelOutOfReach = listed("kernel", "The study's kernel profile needs a private network, which a running server or another machine cannot reach, so the host's settings were used.")
	KernelRefused    = listed("kernel", "The tuned kernel profile was not applied, and the host's settings are in force: %s; 'servebench doctor' has the fix.")
	KernelInPart     = listed("kernel", "These settings of the tuned kernel profile cannot be made in a namespace, and keep the host's values: %s.")
)

// About the source of load in a race.
var (
	GeneratorLimit = listed("generator-limit", "The generator was the limit, so this throughput is a lower bound. "+
		"Compare CPU per request, give the servers fewer CPUs with --cpus, or add a --generator.")
	GeneratorLost = listed("generator-lost", "%v. Its round was discarded, and the other generators went on.")
	Unverified    = listed("unverified", "%s sent the load, and cannot verify: %s.")
)

// About a contender's servers.
var (
	Collision = listed("collision", "Copies of the app collide, so its ways of serving cannot run side by side. "+
		"Give each copy its own {port} and {dir}, or start the app yourself and pass --url.")
	NoReboot = listed("no-reboot", "A server given by --url cannot be restarted, pinned or accounted for. "+
		"The intervals leave out what differs between its starts; pass --app to include that.")
	OutsideProcesses = listed("outside-processes", "the %s works outside the processes that servebench started, as under docker run, "+
		"so pinning and the CPU and memory figures do not cover it; run it directly, or as an image, to have them")
	Sidecars            = listed("outside-processes", "The cluster has put %s into the app's pod, which no figure covers and which may be its limit. Race in a namespace that adds no containers.")
	NoUpstreamKeepalive = listed("no-upstream-keepalive", "The proxy opens a new connection to the app for most requests, which costs much throughput. "+
		"Give it an upstream pool (in nginx, 'keepalive N'), and see that the app keeps connections open.")
	Unpooled = listed("unpooled", "Each kept connection holds one of the app's workers, as in php-fpm, so the proxy was raced without a pool, and is exported so. "+
		"To say that yourself, give the via pool: 0.")
	AppBypassed    = listed("app-bypassed", "The app did next to no work: the proxy answered by itself, from a cache or from files. To measure the app, request what only it can answer.")
	FewConnections = listed("few-connections", "Its streams lie on %d HTTP/2 connections, and each stays with one of the proxy's %d workers, so some have no work. Raise -c.")
	UnevenReplicas = listed("few-connections", "Its %d connections lie unevenly on its %d pods, so it may read slow. Give -c a multiple of that.")
	Uncompressed   = listed("uncompressed", "The via has gzip, and its answer is not compressed. The request's Accept-Encoding must allow gzip, and a proxy may pass some types and statuses by.")
	UnlikeGzip     = listed("unlike-settings", "%s compresses at a level of its own, and the other proxies at level 1. Read the bytes beside the CPU.")
	UnlikePool     = listed("unlike-settings", "The pool of %s is each worker's, and that of the others is a total, so its %d workers may keep %d connections. Divide its pool by its workers.")
	ListenOverflow = listed("listen-overflow", "A listen queue overflowed, so connections were dropped or delayed. "+
		"Raise the server's backlog and net.core.somaxconn (--kernel tuned does the latter), or lower -c.")
	Starved    = listed("starved", "Up to %d of %d connections got no answer while others did. Raise the server's connection limit, or lower -c.")
	BusyAtRest = listed("busy-at-rest", "It uses CPU while it has no requests, which takes from whichever contender is being measured. "+
		"Turn its background work off for the race.")
	NoProfile = listed("no-profile", "No CPU profile was saved. A Go app offers one by serving net/http/pprof at /debug/pprof/.")
)

// From a proxy's log.
var (
	ProxyDescriptors = listed("proxy-descriptors", "the proxy ran out of file descriptors; raise the hard limit (ulimit -Hn), or use fewer connections")
	ProxyPorts       = listed("proxy-ports", "the proxy ran out of source ports for its connections to the app; keep upstream connections alive, or use a unix socket")
	NginxUnixBacklog = listed("unix-backlog", "the app's unix socket had a full backlog, and nginx answers that with a 502 at once; "+
		"raise the app's listen backlog and net.core.somaxconn, or use fewer connections")
	NginxWorkerConnections = listed("worker-connections", "nginx ran out of worker_connections, which counts upstream connections too; raise it in the template, or use fewer connections")
	NginxWorkerDied        = listed("proxy-worker-died", "an nginx worker was killed and its connections were lost; see the proxy's log")
	WrongProtocol          = listed("wrong-protocol", "the app did not answer in the protocol of its link; have it read LISTEN, or narrow --speaks")
	NginxHeaderTooBig      = listed("header-too-big", "the app's response headers exceed nginx's buffer; raise proxy_buffer_size or fastcgi_buffer_size in a template")
)

// About the answers.
var (
	Redirect    = listed("redirect", "The answer is a %d redirect%s, and the redirect is what was measured. Give the final --path, or credentials with -H.")
	BodyChanges = listed("body-changes", "The body changes between requests, so an error that fits what varies would pass. Each response was checked for %s. "+
		"To check for a text in every body, pass --expect-body.")
	RouteRedirects = listed("redirect", "The route %s answers with a %d redirect%s, and the redirect is what was measured. Give the route its final path, or its expect_status; if it needs a login, see that one holds.")
	SessionLapses  = listed("session-lapses", "The route %s gives a logged-in user a stranger's answer part of the time, so the load may be lighter than that of real users. "+
		"Unless the page does that by design, keep sessions where every worker and replica finds them.")
	LooseRoute    = listed("body-changes", "The route %s gives bodies with little in common, so an error with a good status may pass. Split it, or give it an expect_body.")
	AppsDiffer    = listed("apps-differ", "%s answers differently from %s, so they may not do the same work: %s.")
	HeadersDiffer = listed("headers-differ", "Response headers take %d bytes here and %d for %s, which favours the smaller. Send the same headers for a fair race.")
)

// About warm-ups, slices and audits.
var (
	WarmingUp = listed("warming-up", "It was still getting faster when its warm-up ended, so its throughput reads low and nobody wins against it. "+
		"Pass a longer --warmup, or none.")
	NotSteady = listed("not-steady", "It was still warming up after %s of load, at %s requests a second. It is not waited for again, "+
		"so its figures may be those of a cold process and nobody wins against it. Pass --max-warmup %s.")
	Outgrown = listed("not-steady", "It became faster under unbroken load after its warm-up had ended, so its throughput reads low and nobody wins against it. "+
		"Pass --warmup %s.")
	GainsByResting = slicesDisagree("It gains by resting or by being young, as with a rate limit, a queue or work on a timer")
	LosesByResting = slicesDisagree("It loses by resting, or speeds up late")
	SlicesReadLow  = listed("slices-read-low", "Unbroken load was faster than the slices, and by as much for its rivals, as on a virtual machine whose host is busy. "+
		"The ratios hold, and the rates read low. For the rates, pass --slice 1s --budget 5m.")
	Unaudited   = listed("unaudited", "The budget left no time to check the slices against unbroken load, so a rate limit or work on a timer would not show. Pass --budget %s.")
	ShortSlices = listed("short-slices", "Slices of %s are short for these contenders, which need about %s, so throughput may read low. "+
		"Raise --budget, or --slice if you set it.")
)

func slicesDisagree(cause string) Warning {
	return listed("slices-disagree", "Unbroken load gave %s requests a second, and slices %s; its intervals cover both. "+cause+
		". To race it as it runs under lasting load, pass --warmup 15s --slice 10s --budget 5m.")
}

// About load at a fixed rate, in compare, soak and capacity.
var (
	RateNotHeld      = listed("rate-not-held", "It answered only %.0f%% of the requests due at %.0f a second, so its latency is that of an overload. Lower --rate.")
	OpenLoopFailures = listed("open-loop-failures", "At %.0f requests a second, %s")
	SoakSaturated    = listed("rate-not-held", "It reached %s of the %s requests a second asked for, so this was a soak at saturation. Lower -R, or raise -c.")
	NotSustained     = listed("not-sustained", "It held %s requests a second in short windows, but not for %s without a break: %s. %s. %s.")
	ShortWindows     = listed("short-windows", "Windows of %s were too short to judge the objective well, so the rate may be off. Raise --budget to %s for each contender.")
)

// From load.
var (
	Interrupted      = listed("interrupted", "Interrupted after %s. Requests in flight then are not counted.")
	GeneratorStalled = listed("generator-stalled", "The %v, so the server may be faster than it looks. Run it again.")
	Failures         = listed("failures", "%s of the requests failed, most often with the cause '%s'. The rate counts only the others; fix the cause before you trust it.")
	RouteFails       = listed("failures", "%s of the requests for the route %s failed. The rate counts only the others; fix the cause before you trust it.")
	SourcePorts      = listed("source-ports", "%s could not be sent. %s")
	NeverAnswered    = listed("starved", "%s of %s starved: never answered, while the others were. Raise the server's limit on connections or workers, or lower -c.")
	Resent           = listed("resent", "%s had to be sent again, because the server closed a kept connection without saying so. Check its keep-alive settings, or use --no-keepalive.")
	Redirects        = listed("redirects", "%s of the responses were redirects%s, which are not followed. Use the final URL, or give --expect-status.")
	RateUnsent       = rateNotReached("%s fell due and found no free connection by the end, so the true latency is higher still. Lower -R, or raise -c.")
	RateFailed       = rateNotReached("Failed requests do not count; fix their cause, or lower -R.")
	RateWaited       = rateNotReached("The latency includes the time that requests waited. Lower -R, or raise -c.")
	Queued           = listed("queued", "%s of the requests waited for one of the %s. Latency includes that wait and raw latency does not. If real clients would open more, raise -c.")
	SendLag          = listed("send-lag", "The generator sent 1%% of the requests %s late or more, and that is in the latency. Give it an idle CPU, or use --generator.")
	GeneratorBusy    = listed("generator-limit", "Generator '%s' was %s busy on %s, so the server may do more than this. Raise -t, or add a machine with --generator.")
	DriverUnverified = listed("driver-unverified", "%s sent the load, and cannot verify: %s. Leave out --driver to have these checked.")
)

func rateNotReached(why string) Warning {
	return listed("rate-not-reached", "Asked for %s requests a second%s, and reached %s. "+why)
}

// From diff.
var (
	SameRun        = listed("same-run", "Both arguments hold the same run. Name two different ones.")
	NotInterleaved = listed("not-interleaved", "The runs were not interleaved: a change in the machine's speed between them is in every ratio, "+
		"and no interval here covers it. To judge a change, race both builds at once with 'servebench compare --app OLD --app NEW'.")
	DifferentHost = listed("different-host", "The host facts differ, so the ratios compare machines as well as servers. Repeat one run on the other's host.")
	Partial       = listed("partial", "A run was interrupted, so its figures rest on less load than planned. Finish or repeat it.")
)
