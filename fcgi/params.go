package fcgi

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// cgiVars are the params that make up a request, apart from its headers.
type cgiVars struct {
	method, uri, script, pathInfo, query, protocol string
	contentType, contentLength                     string
	host, serverName, serverPort                   string
	remoteAddr, remotePort, https, scheme          string
}

// field returns the place for a param, or nil if it has none.
func (v *cgiVars) field(name string) *string {
	switch name {
	case "REQUEST_METHOD":
		return &v.method
	case "REQUEST_URI":
		return &v.uri
	case "SCRIPT_NAME":
		return &v.script
	case "PATH_INFO":
		return &v.pathInfo
	case "QUERY_STRING":
		return &v.query
	case "SERVER_PROTOCOL":
		return &v.protocol
	case "CONTENT_TYPE":
		return &v.contentType
	case "CONTENT_LENGTH":
		return &v.contentLength
	case "HTTP_HOST":
		return &v.host
	case "SERVER_NAME":
		return &v.serverName
	case "SERVER_PORT":
		return &v.serverPort
	case "REMOTE_ADDR":
		return &v.remoteAddr
	case "REMOTE_PORT":
		return &v.remotePort
	case "HTTPS":
		return &v.https
	case "REQUEST_SCHEME":
		return &v.scheme
	}
	return nil
}

// parseParams fills in the http.Request as net/http would have, except for its body.
func (r *request) parseParams() error {
	vars, header, err := splitParams(r.params)
	if err != nil {
		return err
	}
	req := &r.http
	req.Method, req.Header = vars.method, header
	if req.Method == "" {
		return errors.New("REQUEST_METHOD is missing; have the web server send the CGI params")
	}
	req.RequestURI, req.URL = vars.target(), &r.url
	if r.url, err = parseTarget(req.RequestURI); err != nil {
		return err
	}
	if req.ContentLength, err = vars.bodyHeaders(header); err != nil {
		return err
	}
	req.Proto, req.ProtoMajor, req.ProtoMinor = vars.version()
	req.Host = cmp.Or(req.URL.Host, vars.host)
	if req.Host == "" {
		req.Host = vars.serverHost()
	}
	if vars.remoteAddr != "" {
		req.RemoteAddr = net.JoinHostPort(strings.Trim(vars.remoteAddr, "[]"), cmp.Or(vars.remotePort, "0"))
	} else if peer := r.conn.rwc.RemoteAddr(); peer != nil {
		req.RemoteAddr = peer.String()
	}
	if strings.EqualFold(vars.https, "on") || vars.https == "1" || vars.scheme == "https" {
		req.TLS = &tls.ConnectionState{HandshakeComplete: true}
	}
	return nil
}

func splitParams(params string) (vars cgiVars, header http.Header, err error) {
	header = http.Header{}
	var values []string // backs several headers' slices with one allocation
	for params != "" {
		var name, value string
		if name, value, params, err = cutPair(params); err != nil {
			return vars, nil, err
		}
		if field := vars.field(name); field != nil {
			*field = value
			continue
		}
		name, isHeader := strings.CutPrefix(name, "HTTP_")
		if !isHeader || name == "" || name == "TRANSFER_ENCODING" {
			continue
		}
		key := headerKey(name)
		if earlier, ok := header[key]; ok {
			header[key] = append(earlier, value)
			continue
		}
		if len(values) == 0 {
			values = make([]string, 8)
		}
		values[0] = value
		header[key], values = values[:1:1], values[1:]
	}
	return vars, header, nil
}

func (v *cgiVars) target() string {
	if v.uri != "" {
		return v.uri
	}
	// Unlike REQUEST_URI, these two arrive decoded.
	path := v.script + v.pathInfo
	if strings.HasPrefix(v.pathInfo, "/") {
		path = strings.TrimSuffix(v.script, "/") + v.pathInfo
	}
	return (&url.URL{Path: "/" + strings.TrimPrefix(path, "/"), RawQuery: v.query}).RequestURI()
}

// parseTarget is url.ParseRequestURI, with a short cut for a plain path.
func parseTarget(uri string) (url.URL, error) {
	plain := strings.HasPrefix(uri, "/")
	for i := 1; plain && i < len(uri); i++ {
		c := uri[i]
		plain = 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '-' <= c && c <= '9' || c == '_'
	}
	if plain {
		return url.URL{Path: uri}, nil
	}
	u, err := url.ParseRequestURI(uri)
	if err != nil {
		return url.URL{}, err
	}
	return *u, nil
}

// bodyHeaders adds the headers that CGI passes apart from the others, and
// returns the body's length, or -1 if it is not stated.
func (v *cgiVars) bodyHeaders(header http.Header) (int64, error) {
	if v.contentType != "" && header["Content-Type"] == nil {
		header["Content-Type"] = []string{v.contentType}
	}
	if v.contentLength == "" || v.contentLength == "-1" {
		return -1, nil
	}
	n, err := strconv.ParseUint(v.contentLength, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("CONTENT_LENGTH %.40q is not a length", v.contentLength)
	}
	if n > 0 {
		header["Content-Length"] = []string{v.contentLength}
	}
	return int64(n), nil
}

func (v *cgiVars) version() (proto string, major, minor int) {
	if major, minor, ok := http.ParseHTTPVersion(v.protocol); ok {
		return v.protocol, major, minor
	}
	if major, minor, ok := http.ParseHTTPVersion(v.protocol + ".0"); ok {
		return v.protocol + ".0", major, minor
	}
	return cmp.Or(v.protocol, "HTTP/1.0"), 1, 0
}

func (v *cgiVars) serverHost() string {
	if v.serverName == "" || v.serverPort == "" || v.serverPort == "80" || v.serverPort == "443" {
		return v.serverName
	}
	return net.JoinHostPort(strings.Trim(v.serverName, "[]"), v.serverPort)
}

// commonKeys spares the usual headers an allocation.
var commonKeys = func() map[string]string {
	keys := map[string]string{}
	for key := range strings.FieldsSeq(`Accept Accept-Encoding Accept-Language Authorization Cache-Control
		Connection Content-Length Content-Type Cookie If-Modified-Since If-None-Match Origin Priority Range Referer
		Sec-Fetch-Dest Sec-Fetch-Mode Sec-Fetch-Site Upgrade-Insecure-Requests User-Agent
		X-Forwarded-For X-Forwarded-Host X-Forwarded-Proto X-Real-Ip X-Request-Id`) {
		keys[strings.ToUpper(strings.ReplaceAll(key, "-", "_"))] = key
	}
	return keys
}()

// headerKey turns USER_AGENT into User-Agent.
func headerKey(name string) string {
	if key, ok := commonKeys[name]; ok {
		return key
	}
	return http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
}

// processEnv leaves out the same params as net/http/fcgi does.
func processEnv(params string) map[string]string {
	env := map[string]string{}
	_ = eachPair(params, func(name, value string) { // the params were checked on arrival
		switch name {
		case "CONTENT_LENGTH", "CONTENT_TYPE", "HTTPS", "PATH_INFO", "QUERY_STRING", "REMOTE_ADDR", "REMOTE_HOST",
			"REMOTE_PORT", "REQUEST_METHOD", "REQUEST_URI", "SCRIPT_NAME", "SERVER_PROTOCOL":
		default:
			if !strings.HasPrefix(name, "HTTP_") {
				env[name] = value
			}
		}
	})
	return env
}
