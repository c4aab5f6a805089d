package apps

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"

	"github.com/go-sql-driver/mysql"
)

// replySize is the body of the published database study.
const replySize = 162

// Database answers each request with a row that it has just selected from
// MySQL or MariaDB: row 1 of items(id, name).
type Database struct {
	DSN  string
	Pool int // connections to the database, open and idle
}

// Handler checks the settings and returns the app, with what closes its connections.
func (d Database) Handler() (http.Handler, io.Closer, error) {
	if d.DSN == "" {
		return nil, nil, errors.New("MYSQL_DSN is not set; use USER:PASSWORD@tcp(HOST:PORT)/DATABASE")
	}
	if err := inRange("pool", d.Pool, 1, 10000); err != nil {
		return nil, nil, err
	}
	config, err := mysql.ParseDSN(d.DSN)
	if err != nil {
		return nil, nil, fmt.Errorf("MYSQL_DSN: %w", err)
	}
	// Otherwise each query is three commands: prepare, execute and close.
	config.InterpolateParams = true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, nil, fmt.Errorf("MYSQL_DSN: %w", err)
	}
	db := sql.OpenDB(connector)
	// database/sql keeps two idle connections, and would redial under load.
	db.SetMaxOpenConns(d.Pool)
	db.SetMaxIdleConns(d.Pool)

	length := []string{strconv.Itoa(replySize)}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var id int
		var name string
		// No context: only some links have one that can be cancelled, and watching it costs a goroutine.
		if err := db.QueryRow("SELECT id, name FROM items WHERE id = ?", 1).Scan(&id, &name); err != nil {
			log.Printf("selecting row 1 of items: %v", err)
			http.Error(w, "the database query failed", http.StatusInternalServerError)
			return
		}
		w.Header()["Content-Type"], w.Header()["Content-Length"] = textPlain, length
		w.Write(itemReply(id, name))
	}), db, nil
}

// itemReply is one line, cut or filled with spaces to replySize.
func itemReply(id int, name string) []byte {
	reply := fmt.Appendf(make([]byte, 0, replySize), "item %d: %s", id, name)
	for len(reply) < replySize {
		reply = append(reply, ' ')
	}
	reply[replySize-1] = '\n'
	return reply[:replySize]
}
