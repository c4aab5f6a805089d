package main

// A matchup is the arguments that make compare race two contenders.
type matchup struct {
	name string
	args []string
}

func matchupName(m matchup) string { return m.name }

const helloApp = "{servebench} app hello"

// twoApps races command b against command a, with no proxy.
func twoApps(a, b string) []string {
	return []string{"--app", a, "--app", b, "--name", "a", "--name", "b", "--via", "direct"}
}
