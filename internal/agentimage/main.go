// Command agentimage writes the image servebench-agent:VERSION as an archive that Docker, Podman, containerd
// and crane all load. It needs neither a registry nor a daemon, and the same binary gives the same bytes.
//
//	go run ./internal/agentimage BINARY VERSION ARCHIVE
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	err := errors.New("usage: go run ./internal/agentimage BINARY VERSION ARCHIVE")
	if len(os.Args) == 4 {
		err = write(os.Args[1], os.Args[2], os.Args[3])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "agentimage:", err)
		os.Exit(1)
	}
}

func write(binary, version, archive string) error {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return err
	}
	built := map[string]string{}
	for _, setting := range info.Settings {
		built[setting.Key] = setting.Value
	}
	if built["GOOS"] != "linux" || built["CGO_ENABLED"] != "0" {
		return fmt.Errorf("%s would not run by itself in a container; build it with GOOS=linux CGO_ENABLED=0", binary)
	}
	tag, err := name.NewTag("servebench-agent:" + strings.ReplaceAll(version, "+", "_")) // a tag has no plus
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: built["GOARCH"], RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65534", Env: []string{"PATH=/bin"}, Entrypoint: []string{"servebench"}, Cmd: []string{"pod", "idle"}}})
	if err != nil {
		return err
	}
	layer, err := layerOf(binary)
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	if err != nil {
		return err
	}
	return tarball.WriteToFile(archive, tag, image)
}

func layerOf(binary string) (v1.Layer, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	err = cmp.Or(w.WriteHeader(&tar.Header{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755}), w.WriteHeader(&tar.Header{Name: "bin/servebench", Mode: 0o755, Size: int64(len(program))}))
	if _, written := w.Write(program); cmp.Or(err, written, w.Close()) != nil {
		return nil, errors.New("the layer could not be packed")
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }, tarball.WithCompressedCaching)
}
