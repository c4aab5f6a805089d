package main

import (
	"log"

	"github.com/valyala/fasthttp"
)

func main() {
	server := fasthttp.Server{
		NoDefaultServerHeader: true,
		// fasthttp has no router.
		Handler: func(c *fasthttp.RequestCtx) {
			if !c.IsGet() || string(c.Path()) != "/" {
				c.NotFound()
				return
			}
			c.SetContentType("text/plain")
		},
	}
	log.Fatal(server.Serve(listen()))
}
