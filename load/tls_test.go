package load

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOverTLSOnlyTheClosingAlertEndsABodyWithNoLength(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		_, _ = conn.Write([]byte("HTTP/1.1 200 OK\r\n\r\nthe first ha"))
		if r.URL.Path == "/cut" {
			conn = conn.(*tls.Conn).NetConn()
		}
		conn.Close()
	}))
	defer server.Close()
	tr, config := rig{t, true}, to(server.URL, 1)
	config.Insecure = true
	tr.allOK(tr.run(config, Burst{Requests: 3}), 3)
	config.Targets[0].URL += "/cut"
	tr.allFailed(tr.run(config, Burst{Requests: 3}), CauseReset, 3)
}

func TestAMissingClientCertificateIsATLSFailure(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		keys := httptest.NewTLSServer(nil)
		keys.Close()
		demand := &tls.Config{Certificates: keys.TLS.Certificates, ClientAuth: tls.RequireAnyClientCert, MaxVersion: version}
		server := newScript(t, func(p *peer) {
			_ = tls.Server(p.Conn, demand).Handshake()
			<-p.over // a close would race with the alert
		})
		tr, config := rig{t, true}, to("https"+server.url[len("http"):], 1)
		config.Insecure = true
		tr.allFailed(tr.run(config, Burst{Requests: 3}), CauseTLS, 3)
	}
}
