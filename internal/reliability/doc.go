// Package reliability has no code of its own. Its tests hold the whole SDK to
// its promises against the mock, on every transport.
package reliability
