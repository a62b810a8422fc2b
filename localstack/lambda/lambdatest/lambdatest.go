// Package lambdatest runs a function under AWS's own runtime interface emulator.
package lambdatest

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/porttest"
	"couchbell/localstack/process"
)

// InvokePath is where the emulator takes an event, as it knows every function as "function".
const InvokePath = "/2015-03-31/functions/function/invocations"

// emulator is a target of the Makefile.
const emulator = ".tools/aws-lambda-rie"

// Start returns the emulator's host and port. It crashes if it is invoked twice at once.
func Start(t *testing.T, function process.Spec) (address string) {
	module, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	require.NoError(t, err)
	root := filepath.Dir(strings.TrimSpace(string(module)))
	output, err := exec.CommandContext(t.Context(), "make", "-C", root, emulator).CombinedOutput()
	require.NoError(t, err, "%s", output)

	// Without these flags it would listen on every interface.
	address = porttest.Reserve(t)
	function.Args = append([]string{filepath.Join(root, emulator), "--runtime-interface-emulator-address", address, "--runtime-api-address", porttest.Reserve(t)}, function.Args...)
	ctx, stop := context.WithCancel(context.Background())
	child, err := process.Start(ctx, function)
	t.Cleanup(func() {
		if stop(); child != nil {
			<-child.Done
		}
	})
	require.NoError(t, err)
	porttest.Await(t, address)
	return address
}
