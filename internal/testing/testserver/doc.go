// Package testserver builds git repositories and serves them, and other files,
// through real programs on loopback. Tests and the benchmark use it; the
// product never does.
//
// A typical test:
//
//	testserver.Require(t, "git")
//	testserver.Isolate(t)
//	srv := testserver.NewGitServer(t, testserver.GitOptions{})
//	repo := srv.NewRepo("infra.git")
//	id := repo.Commit("main", testserver.Files{"main.tf": "…", "run.sh": testserver.Exec("…")})
//	repo.Tag("v1", id)
//	// Fetch "git::" + repo.URL + "?ref=v1", then look at srv.Requests().
//
// The parts:
//
//   - [Require], [Isolate], [Main] and [Home]: the environment.
//   - [Repo] and [Files]: bare repositories; [ReadFiles] and [Files.Diff] compare directories.
//   - [GitServer]: git http-backend, dumb HTTP and LFS. [FileServer]: plain files.
//     [NewServer]: any handler. All three log requests, check passwords, speak
//     TLS under a [CA] and take a [Fault].
//   - [SSHServer] and [Daemon]: sshd and git daemon.
//   - [Proxy]: an HTTP proxy that also gives loopback servers host names.
//   - [Shim]: the processes that a program starts, with their command lines.
//
// Everything fails through, and is cleaned up by, a [T]. A *testing.T is one;
// a program or a script test uses a [Scope]. Nothing here reads the user's git
// configuration or opens a connection that leaves the machine.
package testserver
