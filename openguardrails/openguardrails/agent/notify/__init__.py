"""Tell the policy's `notify` addresses about a new hold."""
