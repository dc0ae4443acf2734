import "@fontsource-variable/inter";
import "@mantine/core/styles.css";
import "@mantine/notifications/styles.css";
import "./shell/shell.css";
import { MantineProvider } from "@mantine/core";
import { Notifications } from "@mantine/notifications";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/queries";
import { Guarded } from "./shell/Docks";
import { Shell } from "./shell/Shell";
import { theme } from "./shell/theme";
import { keepViewInUrl } from "./state/url";

keepViewInUrl();
createRoot(document.getElementById("root") as HTMLElement).render(
  <MantineProvider theme={theme} forceColorScheme="dark">
    <QueryClientProvider client={queryClient}>
      <Notifications position="bottom-right" limit={3} mb={20} />
      <Guarded>
        <Shell />
      </Guarded>
    </QueryClientProvider>
  </MantineProvider>,
);
