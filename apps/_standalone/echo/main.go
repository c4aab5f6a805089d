package main

import (
	"log"
	"net/http"

	"github.com/labstack/echo/v5"
)

func main() {
	router := echo.New()
	router.GET("/", func(c *echo.Context) error {
		c.Response().Header().Set("Content-Type", "text/plain")
		return c.NoContent(http.StatusOK)
	})
	log.Fatal(http.Serve(listen(), router))
}
