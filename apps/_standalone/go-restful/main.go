package main

import (
	"log"
	"net/http"

	"github.com/emicklei/go-restful/v3"
)

func main() {
	service := new(restful.WebService)
	service.Route(service.GET("/").To(func(_ *restful.Request, w *restful.Response) {
		w.Header().Set("Content-Type", "text/plain")
		w.WriteHeader(http.StatusOK)
	}))
	log.Fatal(http.Serve(listen(), restful.NewContainer().Add(service)))
}
