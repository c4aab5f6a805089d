// Command frameworks serves the same routes with gin, echo and chi, each under its name, for the tests of fcgi.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	chimiddleware "github.com/go-chi/chi/v5/middleware"
	"github.com/labstack/echo/v5"
	echomiddleware "github.com/labstack/echo/v5/middleware"

	"github.com/servebench/servebench/serve"
)

// left has the frameworks whose stream has ended, which it does only when its client leaves.
var left sync.Map

type item struct {
	Name string `json:"name"`
}

func main() {
	mux := http.NewServeMux()
	mux.Handle("/gin/", ginRoutes())
	mux.Handle("/echo/", echoRoutes())
	mux.Handle("/chi/", chiRoutes())
	mux.HandleFunc("/left/{name}", func(w http.ResponseWriter, r *http.Request) {
		_, ok := left.Load(r.PathValue("name"))
		fmt.Fprint(w, ok)
	})
	if err := serve.Run(mux); err != nil {
		log.Fatal(err)
	}
}

func ginRoutes() http.Handler {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.Use(gin.RecoveryWithWriter(io.Discard))
	r := engine.Group("/gin")
	r.POST("/items/:id", func(c *gin.Context) {
		var in item
		if c.BindJSON(&in) == nil {
			c.JSON(http.StatusCreated, item{in.Name + c.Param("id") + c.Query("q")})
		}
	})
	r.GET("/panic", func(*gin.Context) { panic("boom") })
	r.GET("/stream", func(c *gin.Context) {
		sent := false
		gone := c.Stream(func(w io.Writer) bool {
			if !sent {
				fmt.Fprint(w, "first")
			}
			sent = true
			time.Sleep(time.Millisecond)
			return true
		})
		if gone {
			left.Store("gin", true)
		}
	})
	return engine
}

func echoRoutes() http.Handler {
	e := echo.New()
	e.Use(echomiddleware.Recover())
	r := e.Group("/echo")
	r.POST("/items/:id", func(c *echo.Context) error {
		var in item
		if err := c.Bind(&in); err != nil {
			return err
		}
		return c.JSON(http.StatusCreated, item{in.Name + c.Param("id") + c.QueryParam("q")})
	})
	r.GET("/panic", func(*echo.Context) error { panic("boom") })
	r.GET("/stream", func(c *echo.Context) error {
		fmt.Fprint(c.Response(), "first")
		if err := http.NewResponseController(c.Response()).Flush(); err != nil {
			return err
		}
		<-c.Request().Context().Done()
		left.Store("echo", true)
		return nil
	})
	return e
}

func chiRoutes() http.Handler {
	r := chi.NewRouter()
	// The logger wraps the writer, by the interfaces that it finds on it.
	r.Use(chimiddleware.Logger, chimiddleware.Recoverer)
	r.Post("/chi/items/{id}", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "%s%s%s", body, chi.URLParam(r, "id"), r.URL.Query().Get("q"))
	})
	r.Get("/chi/panic", func(http.ResponseWriter, *http.Request) { panic("boom") })
	r.Get("/chi/stream", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "first")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		left.Store("chi", true)
	})
	return r
}
