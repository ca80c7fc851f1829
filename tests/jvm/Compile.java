import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import javax.tools.ToolProvider;

/** A real workload: javac, compiling generated classes. The arguments are a folder and a count. */
public final class Compile {
    static String source(int number) {
        return "import java.util.*;\n"
            + "public class C" + number + " {\n"
            + "    final Map<String, List<Integer>> groups = new HashMap<>();\n"
            + "    void add(int n) {\n"
            + "        groups.computeIfAbsent(\"k\" + n % 7, key -> new ArrayList<>()).add(n);\n"
            + "    }\n"
            + "    int sum(C" + number / 2 + " other) {\n"
            + "        int total = other.groups.size();\n"
            + "        for (List<Integer> group : groups.values())\n"
            + "            for (int n : group) total += n > " + number + " ? n : -n;\n"
            + "        return total;\n"
            + "    }\n"
            + "}\n";
    }

    public static void main(String[] arguments) throws Exception {
        List<String> command = new ArrayList<>(Arrays.asList("-proc:none", "-d", arguments[0]));
        for (int i = 0; i < Integer.parseInt(arguments[1]); i++) {
            Path file = Paths.get(arguments[0], "C" + i + ".java");
            Files.write(file, source(i).getBytes());
            command.add(file.toString());
        }
        Steps.checkpoint("ready");
        while (true) {
            long start = System.nanoTime();
            int status = ToolProvider.getSystemJavaCompiler().run(null, null, null,
                    command.toArray(new String[0]));
            Steps.checkpoint("done status=" + status + " ns=" + (System.nanoTime() - start));
        }
    }
}
