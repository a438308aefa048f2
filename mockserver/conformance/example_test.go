package conformance_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/mockserver/conformance"
)

func ExampleRun() {
	server, err := mockserver.New(mockserver.Options{AuthScheme: "Bearer"})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	report, err := conformance.Run(context.Background(), conformance.Config{
		URL:   server.RESTURL,
		Token: aichat.StaticToken(mockserver.ClientToken),
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, result := range report.With(conformance.Differs) {
		fmt.Println(result)
	}
	// Output:
	// rest/authorization [P] differs
	//   expected  The token is taken from the Authorization header, with no scheme unless one was configured.
	//   got       for the client, AIPing answered 401 PERMISSION_DENIED, but the token is taken with the scheme Bearer
	//   meaning   Every call fails with ErrUnauthorized.
	//   mend      Check that the token is current, or set rest.Options.AuthScheme (--auth-scheme).
}
