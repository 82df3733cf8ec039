"""Between text and tokens: chat templates on the way in, whole characters and stops on the way out."""
