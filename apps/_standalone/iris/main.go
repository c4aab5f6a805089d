package main

import (
	"log"
	"net/http"

	"github.com/kataras/iris/v12"
)

func main() {
	app := iris.New()
	app.Get("/", func(c iris.Context) {
		c.ResponseWriter().Header().Set("Content-Type", "text/plain")
		c.StatusCode(http.StatusOK)
	})
	if err := app.Build(); err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.Serve(listen(), app))
}
