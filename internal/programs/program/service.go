package program

import (
	"fmt"
	"path/filepath"
)

// Service describes one backing program. Its data is seeded once, and each server starts from a copy.
type Service struct {
	Name string
	// Link is its protocol, which is also the scheme of its URL.
	Link string
	// Database gives its tier the name "database".
	Database bool
	// Tools has the server first.
	Tools []Tool
	// Install, if set, makes the data directory. Seed fills it, while a server runs on it.
	Install func(Server) Job
	Seed    func(s Server, seed string) []Job
	Plan    func(Server) (Plan, error)
	// Values are what an app needs to connect, by placeholder, besides the addresses.
	Values func(Server) map[string]string
}

// Server is one copy of a service.
type Server struct {
	// Paths has the path of each tool.
	Paths       map[string]string
	Dir, Socket string
	// Port is on 127.0.0.1.
	Port     int
	Password string
	// Connections is how many clients the app will have.
	Connections int
	// Seeding says that it runs to be seeded.
	Seeding bool
}

// Job is a command that runs to its end in a server's directory.
type Job struct {
	Name, Input string
	Argv, Env   []string
}

// Data is the directory that is seeded and copied.
func (s Server) Data() string { return filepath.Join(s.Dir, "data") }

// MaxClients leaves room above a connection for each of the app's clients.
func (s Server) MaxClients() int { return s.Connections + 100 }

// Login is the Values of a server whose clients take a URL.
func (s Server) Login(scheme, user, database string) map[string]string {
	url := fmt.Sprintf("%s://%s:%s@127.0.0.1:%d/%s", scheme, user, s.Password, s.Port, database)
	return map[string]string{"user": user, "password": s.Password, "database": database, "url": url, "dsn": url}
}
